// The audit log: search, verification, downloads, and one file's story.

import {download, get} from './api.js';
import {badge, button, card, count, fileLink, fill, h, link, row, stamp, table} from './dom.js';

const MOODS = {
  'received': 'busy',
  'delivered': 'clear',
  'duplicate': 'waiting',
  'unconfirmed': 'waiting',
  'retry': 'waiting',
  'dead': 'attention',
  'skipped': 'waiting',
  'skip-planned': 'plain',
  'passed': 'plain',
  'replaced': 'plain',
  'requeued': 'plain',
  'confirmed': 'plain',
  'discarded': 'plain',
  'reset': 'plain',
  'adopted': 'plain',
  'held': 'plain',
  'released': 'plain',
  'restored': 'plain',
  'config': 'plain',
};
const HEADINGS = ['Time (UTC)', 'Event', 'Lane', 'File', 'What happened'];
const PAGE = 100;

function mood(record) {
  return MOODS[record.event] ?? 'attention';
}

function explain({summary, ...record}) {
  return h('details', h('summary', summary), h('pre', JSON.stringify(record, null, 2)));
}

// Takes records newest first, as the server gives them.
export function timeline(records) {
  const steps = records.map(record => h(`li.${mood(record)}`, stamp(record.time), explain(record)));
  return h('ol.timeline', steps.reverse());
}

export function fileView({job, file}) {
  const node = h('div');
  async function load() {
    const {records, before} = await get('audit', {job, file});
    const older = before > 0 && h('p', link({job, view: 'audit', text: file}, 'Older records'));
    const none = !records.length && h('p.empty', 'No file of this name was received.');
    fill(node, card(['The story of ', h('code', file)], null, older, none, timeline(records)));
  }
  return {node, load};
}

function searchForm(place) {
  const input = (name, placeholder) => h('input', {name, placeholder, value: place[name] ?? ''});
  const options = Object.keys(MOODS).map(e => h('option', {selected: e === place.event}, e));
  const form = h(
      'form.search', h('label.wide', 'Text', input('text', 'File name, key, user, error…')),
      h('label', 'Event', h('select', {name: 'event'}, h('option', {value: ''}, 'any'), options)),
      h('label', 'Lane', input('lane', 'any')), h('label', 'Since', input('since', '2h, 7d, date')),
      h('label', 'Until', input('until', 'now')), h('button.primary', 'Search'));
  form.onsubmit = event => {
    event.preventDefault();
    const typed = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
    const hash = link({...place, ...Object.fromEntries(typed)}).hash;
    if (hash === location.hash) dispatchEvent(new Event('hashchange'));
    location.hash = hash;
  };
  return form;
}

function drawVerdict(verdict) {
  return h(
      `div.banner.${verdict.ok ? 'clear' : 'attention'}`,
      h('strong', verdict.ok ? 'Verified: ' : 'Failed: '), verdict.summary,
      verdict.faults.map(fault => h('p', fault)));
}

function tools({job, event, lane, since, until}, verdict) {
  const csv = {job, event, lane, since, until, format: 'csv'};
  return [
    button('.small', 'Verify', async () => fill(verdict, drawVerdict(await get('verify', {job})))),
    button('.small', 'Report', () => download('report', {job, since, until}, `${job}-report.html`)),
    button('.small', 'CSV', () => download('export', csv, `${job}-audit.csv`)),
    button('.small', 'Whole log', () => download('export', {job}, `${job}-audit.jsonl`)),
  ];
}

function recordRow(job, record) {
  return row(HEADINGS, [
    stamp(record.time),
    badge(mood(record), record.event),
    record.lane,
    fileLink(job, record.file),
    explain(record),
  ]);
}

export function auditView(place) {
  const [list, verdict, note] = [table(HEADINGS, []), h('div'), h('div.row.muted')];
  const rows = list.tBodies[0];
  list.className = 'records';
  let before = '';

  // The server searches a stretch at a time, so the first matches show at once.
  async function load() {
    const goal = rows.children.length + PAGE;
    do {
      fill(note, before ? `Searching, ${count(before, 'record')} to go…` : 'Searching…');
      const step = await get('audit', {...place, before}).finally(() => fill(note));
      rows.append(...step.records.map(record => recordRow(place.job, record)));
      before = step.before;
    } while (before && rows.children.length < goal && list.isConnected);
    fill(
        note, count(rows.children.length, 'record'), before > 0 && button('.small', 'Older', load));
  }

  const node = card('Audit log', tools(place, verdict), verdict, searchForm(place), list, note);
  return {node, load};
}
