// Calls to the server. The token lives in this tab alone, and travels only as a header.

export const session = {
  operator: false,
  upload_limit: 0,
};

export function setToken(token) {
  if (token)
    sessionStorage.setItem('token', token);
  else
    sessionStorage.removeItem('token');
}

export function hasToken() {
  return sessionStorage.getItem('token') !== null;
}

export function queryOf(parameters) {
  return new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)).toString();
}

async function request(path, parameters, options) {
  const headers = {Authorization: `Bearer ${sessionStorage.getItem('token')}`};
  const response =
      await fetch(`api/${path}?${queryOf(parameters)}`, {...options, headers}).catch(() => {
        throw new Error('the server does not answer');
      });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event('refused'));
  const answer = await response.json().catch(() => ({error: `HTTP ${response.status}`}));
  throw new Error(answer.error);
}

export async function get(path, parameters = {}) {
  return (await request(path, parameters)).json();
}

export async function getBytes(path, parameters) {
  return new Uint8Array(await (await request(path, parameters)).arrayBuffer());
}

export async function post(path, parameters, body) {
  return (await request(path, parameters, {method: 'POST', body})).json();
}

export async function download(path, parameters, name) {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(await (await request(path, parameters)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}
