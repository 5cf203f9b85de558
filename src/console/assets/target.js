// How a target stands. A job has the same figures: those of its only target, or the sums of all.

import {decisionButton} from './decide.js';
import {ago, badge, card, count, h, link, size, utc} from './dom.js';
import {drawLanes, holdButton, subject} from './lanes.js';

const STANDINGS = {
  clear: 'All clear',
  waiting: 'Waiting',
  attention: 'Needs a person',
};

const POLLINGS = {
  stopped: 'Not polling',
  never: 'Never run',
};

// Nothing is all clear while nobody looks at staging.
export function moodOf({standing, polling}) {
  return polling in POLLINGS && standing === 'clear' ? 'waiting' : standing;
}

// `polling` is the job's, which a target's figures lack.
export function standingBadges(figures, polling = figures.polling) {
  const {standing, held, hours} = figures;
  return [
    figures.polling in POLLINGS && badge(moodOf(figures), POLLINGS[polling]),
    !(polling in POLLINGS && standing === 'clear') && badge(standing, STANDINGS[standing]),
    held && badge('waiting', 'Held'),
    hours?.open === false && badge('waiting', 'Outside hours'),
  ];
}

function resumeButton(classes, scope, {versions}) {
  return decisionButton(classes, {
    label: 'Resume',
    title: `Resume ${subject(scope)}`,
    effect: 'The target is tried again. If it still refuses, delivery stops again.',
    parameters: {...scope, action: 'resume', seen: versions.refusal},
  });
}

export function switches(classes, scope, figures) {
  return [
    figures.refused && resumeButton(classes, scope, figures), holdButton(classes, scope, figures)
  ];
}

export function tile(label, value, note) {
  return h('div.tile', h('span.muted', label), h('strong', value), h('span.muted', note));
}

function hoursTile({open, opens, closes, schedule}) {
  const change = opens ?? closes;
  const node = tile('Hours', open ? 'Open' : 'Closed', change ? ['until ', utc(change)] : schedule);
  return Object.assign(node, {title: schedule});
}

export function deliveryTiles(job, {target, queue, dlq, hours, resends, ...totals}) {
  const limit = !('files' in queue) && queue.max_entries;
  const entries = count(queue.entries) + (limit ? ` / ${count(limit)}` : '');
  const bytes = size(queue.bytes) + (queue.max_bytes ? ` of ${size(queue.max_bytes)}` : '');
  const letters =
      dlq.entries ? link({job, view: 'letters', target}, 'Look at them') : 'none to decide';
  return [
    tile('Queued', entries, [`${bytes} stored`, resends > 0 && `, ${count(resends, 'resend')}`]),
    tile('Dead letters', count(dlq.entries), letters),
    tile('Delivered', count(totals.delivered_total), ['last: ', ago(totals.last_delivery)]),
    tile('Duplicates', count(totals.duplicates_24h), 'in 24 hours'),
    hours && hoursTile(hours),
  ];
}

// One of several.
export function targetCard(status, figures) {
  const {job} = status;
  const {target, place} = figures;
  const node = card(
      h('span.row', `Target ${target}`, standingBadges(figures, status.polling)),
      switches('.small', {job, target}, figures), h('code.muted', place),
      h('div.tiles.bare', deliveryTiles(job, figures)), drawLanes(status, figures));
  node.classList.add('target');
  return node;
}
