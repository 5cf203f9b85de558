// A target's lanes, each with its line of files and what can be decided on it.

import {decisionButton} from './decide.js';
import {badge, button, clamp, count, h, link, narrow, since, table} from './dom.js';
import {keyed} from './redraw.js';

const LANE_STATES = {
  idle: ['clear', 'Up to date'],
  ready: ['busy', 'Ready'],
  sending: ['busy', 'Sending'],
  gap: ['waiting', 'Gap'],
  retry: ['waiting', 'Retrying'],
  upload: ['waiting', 'Uploading'],
  hold: ['waiting', 'Held'],
  closed: ['waiting', 'Outside hours'],
  dead: ['attention', 'Dead letter'],
  refused: ['attention', 'Refused'],
};

const RESTORED = 'This store is from a backup, so files that have gone out since would go again. ' +
    'Use eoio takeover, unless the job has not run since the backup was made.';

// "lane acme of target lake", or the job's name.
export function subject({job, target, lane}) {
  return [lane && `lane ${lane}`, target && `target ${target}`].filter(Boolean).join(' of ') || job;
}

// For `scope`: {job}, and its `target` and `lane` if only those are meant.
export function holdButton(classes, scope, {held, restored, versions}) {
  const label = held ? 'Release' : 'Hold';
  return decisionButton(classes, {
    label,
    key: 'hold',
    title: `${label} ${subject(scope)}`,
    effect: held ? 'Delivery goes on where it stopped.' :
                   'Delivery pauses until it is released. Files are still picked up.',
    warning: held && restored && RESTORED,
    parameters: {...scope, action: label.toLowerCase(), seen: versions.hold},
  });
}

function range(run) {
  return run.from === run.through ? run.from : `${run.from}–${run.through}`;
}

// A file that never came is missing for every target.
function everyTarget({target, period}) {
  const box = h('input', {type: 'checkbox', defaultChecked: true});
  return {
    extra: h('label.check', box, `For every target that misses it, and not only ${target}`),
    chosen: () => ({period, target: !box.checked && target, seen_at: target}),
  };
}

// Why a missing file may be there after all, if it may.
function doubtOfGap({polling, findings}, {at_hand}) {
  if (at_hand?.letter) return `${at_hand.file} may belong here, and is a dead letter.`;
  if (at_hand) return `${at_hand.file} may belong here, and is on its way: ${at_hand.detail}.`;
  if (polling !== 'active') return 'Staging is not being polled, so the file may be lying there.';
  const blind = findings.find(({kind}) => ['staging', 'folder', 'limit'].includes(kind));
  return blind && `The file may be lying in staging: ${blind.message}`;
}

// A number whose file is being uploaded is not missing.
function isComing({at_hand, strip}) {
  return Boolean(at_hand) && !at_hand.letter && at_hand.seq === strip[0]?.from;
}

function skipButton(status, lane) {
  if (lane.state !== 'gap' || lane.strip[0]?.kind !== 'missing' || isComing(lane)) return null;
  const {from} = lane.strip[0];
  const short = lane.at_hand?.after;
  const through = short ?? lane.strip[0].through;
  const names = [range({from, through}), lane.period, lane.lane && `lane ${lane.lane}`];
  return decisionButton('.small', {
    label: 'Skip',
    title: `Give up on number ${names.filter(Boolean).join(' of ')}`,
    effect: 'The lane goes on past the gap. If a missing file comes after all, it becomes a ' +
        'dead letter and can only be delivered out of order. This cannot be undone.',
    risky: true,
    warning: doubtOfGap(status, short ? {} : lane),
    parameters:
        {job: status.job, lane: lane.lane, action: 'skip', from, through, seen: lane.versions.gap},
    more: () => lane.target && everyTarget(lane),
  });
}

function hurryButton(scope, lane, {versions}) {
  return lane.state === 'retry' && decisionButton('.small', {
           label: 'Try now',
           title: `End the back-off of ${subject(scope)}`,
           effect: 'The next attempt is made at once, unless a lost one may still arrive.',
           parameters: {...scope, action: 'resume', seen: versions.refusal},
         });
}

function drawRun(run) {
  if (run.kind === 'more') return h('span.run.more', `+${count(run.count)} more`);
  const word = run.kind === 'queued' ? '' : ` ${run.kind}`;
  const node = h(`span.run.${run.kind}`, {title: `${range(run)} ${run.kind}`}, range(run) + word);
  node.style.flexGrow = 1 + Math.log2(1 + Math.abs(run.through - run.from));
  return node;
}

export function drawStrip(lane) {
  const [first, ...rest] = lane.strip;
  const coming = isComing(lane) && first.from === first.through;
  return first &&
      h('div.strip', [coming ? {...first, kind: 'coming'} : first, ...rest].map(drawRun));
}

// The row says whose it is already.
function drawTrouble(lane) {
  const coming = (isComing(lane) || lane.at_hand?.after) &&
      `${lane.at_hand.file} is on its way: ${lane.at_hand.detail}.`;
  const trouble = !isComing(lane) &&
      lane.trouble?.replace(`target ${lane.target}: `, '').replace(`lane ${lane.lane}: `, '');
  const words = [trouble, coming].filter(Boolean).join(' ');
  return (words || lane.since) && h('div.why', clamp(words), since(lane.since, words));
}

function laneCells(status, figures, lane) {
  const {job} = status;
  const scope = {job, target: lane.target, lane: lane.lane};
  const [mood, word] = LANE_STATES[isComing(lane) ? 'upload' : lane.state];
  const urgent = lane.standing === 'attention';
  const letters = {job, target: lane.target, view: 'letters', text: lane.lane};
  return [
    lane.lane ? link({...scope, view: 'audit'}, lane.lane) : h('span.muted', 'single'),
    badge(urgent ? 'attention' : mood, urgent && lane.state === 'idle' ? 'Needs a person' : word),
    h('code', lane.next, lane.period && ` of ${lane.period}`),
    [keyed(drawStrip(lane), 'strip'), drawTrouble(lane)],
    h('div.row.end', lane.state === 'dead' && link(letters, 'Decide'), skipButton(status, lane),
      hurryButton(scope, lane, figures), lane.lane && holdButton('.small', scope, lane)),
  ];
}

// Those of `figures`, which is the status or one of its targets.
export function drawLanes(status, figures) {
  const lanes = status.lanes.filter(lane => lane.target === figures.target);
  if (!lanes.length) return h('p.empty', 'No lanes to show.');
  const list = table(
      ['Lane', 'State', 'Next', 'In line', ''], lanes.map(lane => laneCells(status, figures, lane)),
      lanes.map(lane => lane.lane));
  list.className = 'lanes';
  const note = `${count(lanes.length)} of ${count(figures.lane_count)} lanes, the worst first.`;
  const more = button('.small', 'Show more', () => narrow({lanes: 2 * lanes.length}));
  return [list, figures.lane_count > lanes.length && h('p.row', h('span.muted', note), more)];
}
