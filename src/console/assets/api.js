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

// It is thrown when nothing is known of what the server has done.
export class Silence extends Error {}

export class NotFound extends Error {}

let clockLead = 0;

// The server's time, since that is what the figures are by.
export function now() {
  return Date.now() + clockLead;
}

async function request(path, parameters, options) {
  const headers = {Authorization: `Bearer ${sessionStorage.getItem('token')}`};
  const response =
      await fetch(`api/${path}?${queryOf(parameters)}`, {...options, headers}).catch(() => {
        throw new Silence('the server does not answer');
      });
  clockLead = Date.parse(response.headers.get('Date')) - Date.now() || 0;
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event('refused'));
  const answer = await response.json().catch(() => {
    throw new Silence(`the answer was HTTP ${response.status}`);
  });
  throw new (response.status === 404 ? NotFound : Error)(answer.error);
}

export async function get(path, parameters = {}, signal = null) {
  return (await request(path, parameters, {signal})).json();
}

// A get() whose calls each give up the one before, which then never returns. So a late answer
// cannot replace a newer one, and a frozen server does not use up the browser's connections.
export function latestGetter() {
  let last = null;
  return async (path, parameters) => {
    last?.abort();
    const {signal} = last = new AbortController();
    const answer = get(path, parameters, signal);
    await answer.catch(() => {});
    return signal.aborted ? new Promise(() => {}) : answer;
  };
}

// Calls `complain` if `work` takes long enough for a person to wonder.
export function impatiently(work, complain) {
  const timer = setTimeout(complain, 3000);
  return work.finally(() => clearTimeout(timer));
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
