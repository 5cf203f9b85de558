// A target's lanes, each with its line of files and what can be decided on it.

import {decisionButton} from './decide.js';
import {badge, count, h, link, table} from './dom.js';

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

// "lane acme of target lake", or the job's name.
export function subject({job, target, lane}) {
  return [lane && `lane ${lane}`, target && `target ${target}`].filter(Boolean).join(' of ') || job;
}

// For `scope`: {job}, and its `target` and `lane` if only those are meant.
export function holdButton(classes, scope, held) {
  const label = held ? 'Release' : 'Hold';
  return decisionButton(classes, {
    label,
    title: `${label} ${subject(scope)}`,
    effect: held ? 'Delivery goes on where it stopped.' :
                   'Delivery pauses until it is released. Files are still picked up.',
    parameters: {...scope, action: label.toLowerCase()},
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
    chosen: () => ({period, target: !box.checked && target}),
  };
}

function skipButton(job, lane) {
  const gap = lane.strip[0];
  return lane.state === 'gap' && gap?.kind === 'missing' && decisionButton('.small', {
           label: 'Skip',
           title: `Give up on number ${range(gap)}${lane.lane ? ` of lane ${lane.lane}` : ''}`,
           effect:
               'The files behind the gap go out. If a missing file comes after all, it becomes a ' +
               'dead letter and can only be delivered out of order. This cannot be undone.',
           risky: true,
           parameters: {job, lane: lane.lane, action: 'skip', from: gap.from, through: gap.through},
           more: () => lane.target && everyTarget(lane),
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
  return lane.strip.length > 0 && h('div.strip', lane.strip.map(drawRun));
}

function laneCells(job, lane) {
  const scope = {job, target: lane.target, lane: lane.lane};
  return [
    lane.lane ? link({...scope, view: 'audit'}, lane.lane) : h('span.muted', 'single'),
    badge(...LANE_STATES[lane.state]),
    h('code', lane.next, lane.period && ` of ${lane.period}`),
    drawStrip(lane),
    h('div.row.end', skipButton(job, lane), lane.lane && holdButton('.small', scope, lane.held)),
  ];
}

export function drawLanes({job, lanes, total}) {
  if (!lanes.length) return h('p.empty', 'No lanes to show.');
  const list = table(['Lane', 'State', 'Next', 'In line', ''], lanes.map(l => laneCells(job, l)));
  list.className = 'lanes';
  const note = `${count(lanes.length)} of ${count(total)} lanes, those with files first.`;
  return [list, total > lanes.length && h('p.muted', note)];
}
