"""A mail server on loopback. web.h describes the modes, the special mailboxes and the log.

Usage: smtp_server.py FOLDER PORT MODE CERTIFICATE
"""

import asyncio
import email
import email.policy
import json
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult

FOLDER, PORT, MODE, CERTIFICATE = sys.argv[1:]


def record(**entry):
    with open(f"{FOLDER}/log", "a") as log:
        print(json.dumps(entry), file=log)


def authenticate(server, session, envelope, mechanism, login):
    if MODE == "plain":
        record(leaked=login.password.decode())
    if login.password == b"mail-secret":
        return AuthResult(success=True, auth_data=login.login.decode())
    return AuthResult(success=False, handled=False, message=f"535 {login.password.decode()}? No")


class Mailboxes:
    mute_at_quit = False

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 no such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        record(
            to=" ".join(envelope.rcpt_tos),
            headers=" ".join(mail.keys()),
            subject=str(mail["Subject"]),
            body=mail.get_body().get_content(),
            tls=server.transport.get_extra_info("ssl_object") is not None,
            user=session.auth_data,
        )
        self.mute_at_quit = envelope.rcpt_tos[0].startswith("mute-at-quit@")
        if envelope.rcpt_tos[0].startswith("mute@"):
            await asyncio.Future()
        return "250 OK"

    async def handle_QUIT(self, server, session, envelope):
        if self.mute_at_quit:
            await asyncio.Future()
        return "221 Bye"


async def main():
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(CERTIFICATE)
    server = await asyncio.get_running_loop().create_server(
        lambda: SMTP(
            Mailboxes(),
            hostname="localhost",
            tls_context=tls if MODE == "starttls" else None,
            authenticator=authenticate,
            auth_require_tls=MODE == "starttls",
        ),
        "127.0.0.1",
        int(PORT),
        ssl=tls if MODE == "smtps" else None,
        reuse_port=True,
    )
    print("listening", flush=True)
    await server.serve_forever()


asyncio.run(main())
