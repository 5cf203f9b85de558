// Signing in, finding the view that the address names, and keeping it fresh. A view is made from
// the place and its job's status. It is {node} with load(), called once, or update(status,
// statuses), called at each refresh. See router.js for how long it lives.

import {get, hasToken, impatiently, latestGetter, now, session, setToken} from './api.js';
import {archiveView} from './archive.js';
import {auditView, fileView} from './audit.js';
import {ago, badge, byId, count, fill, h, link, redrawer, refreshTimes} from './dom.js';
import {lettersView, letterView} from './letters.js';
import {allJobsView, jobView} from './overview.js';
import {keyed} from './redraw.js';
import {address, currentPlace, currentVisit} from './router.js';
import {standingBadges, switches} from './target.js';

const REFRESH_INTERVAL = 5000;
const LONGEST_WAIT = 60000;
const VIEWS = new Map([
  ['', {tab: '', make: jobView}],
  ['letters', {tab: 'letters', make: lettersView}],
  ['letter', {tab: 'letters', make: letterView}],
  ['archive', {tab: 'archive', make: archiveView}],
  ['audit', {tab: 'audit', make: auditView}],
  ['file', {tab: 'audit', make: fileView}],
]);

const getJobs = latestGetter();
let statuses = null;
let refreshed = null;  // When they were read.
let shown = null;      // The view.
let timer = 0;

function placeToShow() {
  const place = currentPlace();
  if (!place.job && statuses.length === 1) place.job = statuses[0].job;
  return {...place, view: VIEWS.has(place.view) ? place.view : ''};
}

function navLink(place, current, ...children) {
  const node = Object.assign(link(place, ...children), {ariaCurrent: current ? 'page' : null});
  return keyed(node, place.job, place.view);
}

function drawJobs({job, jobs}) {
  const item = ([name, standing]) =>
      navLink({job: name}, name === job, h(`i.dot.${standing}`, {title: standing}), name);
  return [jobs.length > 1 && navLink({}, !job, 'All jobs'), jobs.map(item)];
}

function drawHeading({status, tab}) {
  if (!status) return h('h1', 'All jobs');
  const {job, dlq, has_store} = status;
  const item = (view, ...children) => navLink({job, view}, view === tab, ...children);
  const letters = dlq?.entries > 0 && badge('attention', count(dlq.entries));
  const polled =
      [status.running ? 'Running' : 'Not running', ', last poll ', ago(status.last_poll)];
  return [
    h('div.row.spread', h('div.row', h('h1', job), standingBadges(status)),
      has_store && h('div.row', h('span.muted', polled), switches('', {job}, status))),
    has_store &&
        h('nav.tabs', item('', 'Overview'), item('letters', 'Dead letters ', letters),
          status.archive && item('archive', 'Archive'), item('audit', 'Audit log')),
  ];
}

const redrawJobs = redrawer(byId('jobs'), drawJobs);
const redrawHeading = redrawer(byId('heading'), drawHeading);

// Why a job has nothing to show, if that is so.
function obstacle(status) {
  if (!status) return 'No job of this name is served.';
  return status.error ?? (!status.has_store && 'This job has not run yet.');
}

function makeView(place, status, why) {
  const make = place.job ? VIEWS.get(place.view).make : allJobsView;
  const view = why ? {node: h('p.card.empty', why)} : make(place, status);
  const problem = h('p.error', {role: 'alert'});
  const node = h('div', problem, view.node);
  fill(byId('view'), node);
  const loaded = view.load?.().catch(error => fill(problem, error.message));
  return {...view, node, why, loaded};
}

// A new search goes on in the field where the last was typed.
function restore(visit, scroll, field) {
  const focus = visit.focus ?? (field && visit.view.node.querySelector(`[name="${field}"]`));
  if (!document.querySelector('dialog[open]')) focus?.focus({preventScroll: true});
  scrollTo(0, scroll);
}

async function drawView(place, status) {
  const why = place.job && obstacle(status);
  const visit = currentVisit();
  const {scroll} = visit;
  const field = byId('view').contains(document.activeElement) && document.activeElement.name;
  const known = visit.view && visit.view.why === why;
  if (!known) visit.view = makeView(place, status, why);
  const {view} = visit;
  if (view !== shown) {
    shown = view;
    if (known) fill(byId('view'), view.node);
    restore(visit, scroll, field);
  }
  await view.update?.(status, statuses);
  // After a reload, the place to scroll to is only there once the view has its contents.
  if (!known && scroll)
    Promise.resolve(view.loaded).then(() => view === shown && scrollTo(0, scroll));
}

async function draw() {
  const place = placeToShow();
  const status = statuses.find(candidate => candidate.job === place.job);
  const urgent = statuses.filter(candidate => candidate.standing === 'attention').length;
  document.title = `${urgent ? `(${urgent}) ` : ''}${place.job ?? 'All jobs'} · eoio`;
  redrawJobs({job: place.job, jobs: statuses.map(({job, standing}) => [job, standing])});
  redrawHeading({status, tab: VIEWS.get(place.view).tab});
  await drawView(place, status);
}

// Figures that could not be refreshed must not pass for current ones.
function showTrouble(why) {
  const age = refreshed ? ` The figures are from ${refreshed.slice(11, 19)} UTC.` : '';
  byId('offline').hidden = !why;
  byId('app').classList.toggle('stale', Boolean(why));
  fill(byId('offline'), why && `What you see may be out of date: ${why}.${age}`);
}

function showSilence() {
  showTrouble('the server does not answer');
}

function refreshIn(delay) {
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, delay);
}

let round = 0;

// Only the latest round has a say, since the requests of an earlier one may have been given up.
async function attempt(work) {
  const own = ++round;
  refreshIn(LONGEST_WAIT);
  const why = await impatiently(work(), () => own === round && showSilence())
                  .then(() => null, error => error.message);
  if (own !== round) return;
  showTrouble(why);
  refreshTimes();
  refreshIn(REFRESH_INTERVAL);
}

async function readAndDraw() {
  statuses = await getJobs('jobs');
  refreshed = new Date(now()).toISOString();
  await draw();
}

function refresh() {
  if (!byId('app').hidden) attempt(readAndDraw);
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
}

// The view opens at once, with the figures at hand.
function follow() {
  closeDialogs();
  if (takeTokenFromAddress() || !statuses || byId('app').hidden) return;
  draw().catch(error => showTrouble(error.message));
  refreshIn(0);
}

function showLogin(why) {
  closeDialogs();
  showTrouble(null);
  byId('app').hidden = true;
  byId('login').hidden = false;
  fill(byId('login-error'), why);
  byId('token').focus();
}

async function signIn() {
  try {
    Object.assign(session, await impatiently(get('session'), showSilence));
  } catch (error) {
    return showLogin(`Not signed in: ${error.message}.`);
  }
  showTrouble(null);
  byId('login').hidden = true;
  byId('app').hidden = false;
  fill(byId('role'), session.operator ? 'Operator' : 'Read-only');
  refresh();
}

// Each login starts from a new page, so that nothing of the last one stays.
function restartWith(token) {
  setToken(token && token.replace(/[^!-~]/g, ''));
  location.reload();
}

// A token in the address must not stay there, to be copied or seen.
function takeTokenFromAddress() {
  const {token, ...place} = currentPlace();
  if (!token) return false;
  history.replaceState(null, '', address(place));
  restartWith(token);
  return true;
}

byId('login').onsubmit = event => {
  event.preventDefault();
  restartWith(byId('token').value);
};
byId('sign-out').onclick = () => restartWith(null);
addEventListener('refused', () => {
  setToken(null);
  showLogin('The token is no longer valid.');
});
addEventListener('hashchange', follow);
addEventListener('decided', refresh);
document.addEventListener('visibilitychange', refresh);

if (!takeTokenFromAddress()) hasToken() ? signIn() : showLogin();
