// The audit log: search, verification, downloads, and one file's story.

import {download, get} from './api.js';
import {badge, button, card, choice, count, field, fileLink, fill, h, link, row, searchForm, stamp, table, targetNames} from './dom.js';

const MOODS = {
  'stored': 'busy',
  'received': 'busy',
  'delivered': 'clear',
  'resend-planned': 'plain',
  'resent': 'clear',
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
  'missed': 'attention',
  'cleared': 'clear',
  'archive-pruned': 'plain',
  'audit-pruned': 'plain',
  'restored': 'plain',
  'restated': 'plain',
  'forgotten': 'plain',
  'handover': 'plain',
  'takeover': 'attention',
  'owner-mark': 'attention',
  'accepted': 'plain',
  'config': 'plain',
  'target_added': 'plain',
  'target_removed': 'plain',
};
const OF_WHOLE_JOB = [
  'stored', 'missed', 'cleared', 'archive-pruned', 'restored', 'accepted', 'owner-mark',
  'audit-pruned', 'handover'
];
const PAGE = 100;

function mood(record) {
  return MOODS[record.event] ?? 'attention';
}

function explain({summary, before, waited, ...record}) {
  return h('details', h('summary', summary), h('pre', JSON.stringify(record, null, 2)));
}

function step(record, ...more) {
  return h(`li.${mood(record)}`, stamp(record.time), ...more, explain(record));
}

// Takes records newest first, as a search gives them.
export function timeline(records) {
  return h('ol.timeline', records.map(record => step(record)).reverse());
}

function prunedNote(time) {
  return time && h('p.muted', 'Records up to ', stamp(time), ' were pruned, and may be missing.');
}

function drawWait(job, {entry, target_name, before, waited}, several) {
  const whose = several && ` (entry ${entry}${target_name ? `, target ${target_name}` : ''})`;
  const steps = before.map(record => step(record, ' ', fileLink(job, record.file)));
  return [
    waited.length > 0 && card(['Why it waited', whose], null, waited.map(text => h('p', text))),
    steps.length > 0 && card(['What went before', whose], null, h('ol.timeline', steps)),
  ];
}

export function fileView({job, file}) {
  const node = h('div');
  async function load() {
    const {records, pruned} = await get('story', {job, file});
    const none = !records.length && h('p.empty', 'The log has no file of this name.');
    const arrivals = records.filter(record => record.before);
    const steps = h('ol.timeline', records.map(record => step(record)));
    fill(
        node, card(['The story of ', h('code', file)], null, prunedNote(pruned), none, steps),
        arrivals.map(arrival => drawWait(job, arrival, arrivals.length > 1)));
  }
  return {node, load};
}

function filters(place, targets) {
  return searchForm(
      place, field(place, 'Text', 'text', 'File name, key, user, error…', '.wide'),
      choice(place, 'Event', 'event', Object.keys(MOODS), 'any'),
      targets.length > 0 && choice(place, 'Target', 'target', targets, 'any'),
      field(place, 'Lane', 'lane', 'any'), field(place, 'Since', 'since', '2h, 7d, date'),
      field(place, 'Until', 'until', 'now'));
}

function drawVerdict({ok, once_and_in_order, summary, faults, notes}) {
  return h(
      `div.banner.${
          !ok                   ? 'attention' :
              once_and_in_order ? 'clear' :
                                  'waiting'}`,
      h('strong', ok ? 'Verified: ' : 'Failed: '), summary,
      [...faults, ...notes].map(text => h('p', text)));
}

// All but the whole log have what the list has.
function tools(search, verdict) {
  const {job, lane} = search;
  const save = (label, path, parameters, name) =>
      button('.small', label, () => download(path, parameters, `${job}-${name}`));
  return [
    button('.small', 'Verify', async () => fill(verdict, drawVerdict(await get('verify', {job})))),
    save(lane ? 'Report for the partner' : 'Report', 'report', search, 'report.html'),
    save('CSV', 'export', {...search, format: 'csv'}, 'audit.csv'),
    save('Whole log', 'export', {job}, 'audit.jsonl'),
  ];
}

function recordCells(job, record, several) {
  return [
    stamp(record.time),
    badge(mood(record), record.event),
    ...(several ? [!OF_WHOLE_JOB.includes(record.event) && (record.target_name ?? 'main')] : []),
    record.lane,
    fileLink(job, record.file),
    explain(record),
  ];
}

export function auditView(place, status) {
  const {job, text, event, target, lane, since, until} = place;
  const search = {job, text, event, target, lane, since, until};
  const targets = targetNames(status);
  const several = targets.length > 0;
  const headings =
      ['Time (UTC)', 'Event', ...(several ? ['Target'] : []), 'Lane', 'File', 'What happened'];
  const [list, verdict, note] = [table(headings, []), h('div'), h('div.row.muted')];
  const pruned = h('div');
  const rows = list.tBodies[0];
  list.className = 'records';
  let before = '';

  // The server searches a stretch at a time, so the first matches show at once.
  async function load() {
    const goal = rows.children.length + PAGE;
    do {
      fill(note, before ? `Searching, ${count(before, 'record')} to go…` : 'Searching…');
      const found = await get('audit', {...search, before}).finally(() => fill(note));
      rows.append(...found.records.map(record => row(headings, recordCells(job, record, several))));
      before = found.before;
      fill(pruned, !before && prunedNote(found.pruned));
    } while (before && rows.children.length < goal && list.isConnected);
    fill(
        note, count(rows.children.length, 'record'), before > 0 && button('.small', 'Older', load));
  }

  const node = card(
      'Audit log', tools(search, verdict), verdict, filters(place, targets), list, note, pruned);
  return {node, load};
}
