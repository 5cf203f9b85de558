// Signing in, finding the view that the address names, and keeping it fresh. A view is made from
// the place and its job's status. It is {node} with load(), called once, or update(status,
// statuses), called at each refresh. See router.js for how long it lives.

import {get, hasToken, impatiently, latestGetter, now, session, setToken} from './api.js';
import {archiveView} from './archive.js';
import {auditView, fileView} from './audit.js';
import {ago, badge, byId, count, fill, h, link, redrawer, refreshTimes} from './dom.js';
import {letterView} from './letter.js';
import {lettersView} from './letters.js';
import {allJobsView, drawFinding, jobView} from './overview.js';
import {keyed} from './redraw.js';
import {address, currentPlace, currentVisit} from './router.js';
import {moodOf, standingBadges, switches} from './target.js';

const REFRESH_INTERVAL = 5000;
const SHORTEST_WAIT = 1000;
const LONGEST_WAIT = 60000;
const SILENCE = 'the server does not answer';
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
let asked = 0;         // When the last try to read them ended.
let shown = null;      // The view.
let timer = 0;
const atWork = {};    // By step of a refresh: its work, ...
const troubles = {};  // ... and why that has not ended well.

function placeToShow() {
  const place = currentPlace();
  if (!place.job && statuses.length === 1) place.job = statuses[0].job;
  return {...place, view: VIEWS.has(place.view) ? place.view : ''};
}

function navLink(place, current, ...children) {
  const node = Object.assign(link(place, ...children), {ariaCurrent: current ? 'page' : null});
  return keyed(node, place.job, place.view);
}

function drawJobs({job, statuses}) {
  const item = status => navLink(
      {job: status.job}, status.job === job,
      h(`i.dot.${moodOf(status)}`, {title: status.trouble ?? ''}), status.job);
  return [statuses.length > 1 && navLink({}, !job, 'All jobs'), statuses.map(item)];
}

function drawHeading({status, tab}) {
  if (!status) return h('h1', 'All jobs');
  const {job, dlq, has_store} = status;
  const item = (view, ...children) => navLink({job, view}, view === tab, ...children);
  const letters = dlq?.entries > 0 && badge('attention', count(dlq.entries));
  const running = status.running && status.polling === 'active';
  const polled = [running ? 'Running, last poll ' : 'Last poll ', ago(status.last_poll)];
  return [
    h('div.row.spread', h('div.row', h('h1', job), standingBadges(status)),
      has_store && h('div.row', h('span.muted', polled), switches('', {job}, status))),
    status.findings?.filter(({kind}) => kind === 'unpolled').map(drawFinding),
    has_store &&
        h('nav.tabs', item('', 'Overview'), item('letters', 'Dead letters ', letters),
          status.archive && item('archive', 'Archive'), item('audit', 'Audit log')),
  ];
}

const redrawJobs = redrawer(byId('jobs'), drawJobs);
const redrawHeading = redrawer(byId('heading'), drawHeading);
const redrawTrouble = redrawer(byId('offline'), words => words);

// Why a job has nothing to show, if that is so.
function obstacle(status) {
  if (!status) return 'No job of this name is served.';
  return status.error ?? (!status.has_store && 'There is nothing to show yet.');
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
  const focus = visit.focus ?? (field ? visit.view.node.querySelector(`[name="${field}"]`) : null);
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
  redrawJobs({job: place.job, statuses});
  redrawHeading({status, tab: VIEWS.get(place.view).tab});
  await drawView(place, status);
}

// Figures that could not be refreshed must not pass for current ones.
function showTrouble(step, trouble) {
  troubles[step] = trouble;
  const why = !byId('login').hidden ? null : troubles.jobs ?? troubles.view;
  const age =
      troubles.jobs && refreshed ? ` The figures are from ${refreshed.slice(11, 19)} UTC.` : '';
  byId('offline').hidden = !why;
  byId('app').classList.toggle('stale', Boolean(why));
  redrawTrouble(why && `What you see may be out of date: ${why}.${age}`);
}

// None begins while a step is at work, unless that takes far too long.
function planRefresh() {
  const due = Math.max(asked + REFRESH_INTERVAL - performance.now(), SHORTEST_WAIT);
  clearTimeout(timer);
  if (!document.hidden)
    timer = setTimeout(refresh, atWork.jobs || atWork.view ? LONGEST_WAIT : due);
}

// A fault of the page itself also goes to the browser's log.
function wordsOf(error) {
  if (error instanceof TypeError) reportError(error);
  return error.message;
}

// A newer request takes the place of an older one, which then never ends. So only the latest work
// of each step has a say.
async function attempt(step, work) {
  const tell = trouble => work === atWork[step] && showTrouble(step, trouble);
  atWork[step] = work;
  planRefresh();
  tell(await impatiently(work, () => tell(SILENCE)).then(() => null, wordsOf));
  if (work === atWork[step]) atWork[step] = null;
  refreshTimes();
  planRefresh();
}

function redraw() {
  if (statuses && !byId('app').hidden) attempt('view', draw());
}

async function readJobs() {
  statuses = await getJobs('jobs').finally(() => asked = performance.now());
  refreshed = new Date(now()).toISOString();
  redraw();
}

function refresh() {
  if (!byId('app').hidden) attempt('jobs', readJobs());
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll('dialog')) dialog.close();
}

function follow() {
  closeDialogs();
  if (!takeTokenFromAddress()) redraw();
}

function showLogin(why) {
  closeDialogs();
  byId('app').hidden = true;
  byId('login').hidden = false;
  showTrouble('jobs', null);
  fill(byId('login-error'), why);
  byId('token').focus();
}

async function signIn() {
  try {
    Object.assign(session, await impatiently(get('session'), () => showTrouble('jobs', SILENCE)));
  } catch (error) {
    return showLogin(`Not signed in: ${error.message}.`);
  }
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
addEventListener('narrowed', redraw);
addEventListener('decided', refresh);
document.addEventListener('visibilitychange', refresh);

if (!takeTokenFromAddress()) hasToken() ? signIn() : showLogin();
