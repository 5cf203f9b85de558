"""An asyncssh SFTP server on the listening socket that is its standard input.

Usage: asyncssh_server.py FOLDER PASSWORD. FOLDER holds host_key and authorized_keys.
"""

import asyncio
import socket
import sys

import asyncssh

FOLDER, PASSWORD = sys.argv[1:]


class Server(asyncssh.SSHServer):
    """Asks the user "interactive" by keyboard-interactive only, and others by password only."""

    interactive = False

    def begin_auth(self, username):
        self.interactive = username == "interactive"
        return True

    def password_auth_supported(self):
        return not self.interactive

    def validate_password(self, username, password):
        return password == PASSWORD

    def kbdint_auth_supported(self):
        return self.interactive

    def get_kbdint_challenge(self, username, lang, submethods):
        return "", "", "", [("Password: ", False)]

    def validate_kbdint_response(self, username, responses):
        return list(responses) == [PASSWORD]


async def main():
    options = asyncssh.SSHServerConnectionOptions(
        server_factory=Server,
        server_host_keys=[f"{FOLDER}/host_key"],
        authorized_client_keys=f"{FOLDER}/authorized_keys",
        sftp_factory=True,
        gss_host=None,
    )
    loop = asyncio.get_running_loop()
    await loop.create_server(
        lambda: asyncssh.SSHServerConnection(loop, options), sock=socket.socket(fileno=0)
    )
    await asyncio.Event().wait()


asyncio.run(main())
