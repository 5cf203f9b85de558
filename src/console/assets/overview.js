// All jobs at a glance, and one job's findings, expected arrivals and targets.

import {latestGetter} from './api.js';
import {activityChart} from './chart.js';
import {ago, badge, card, clamp, count, h, link, redrawer, searchBox, since, size, table, utc} from './dom.js';
import {drawLanes, drawStrip, subject} from './lanes.js';
import {keyed} from './redraw.js';
import {currentPlace} from './router.js';
import {deliveryTiles, moodOf, standingBadges, targetCard, tile} from './target.js';

const EXPECTED_STATES = {
  met: ['clear', 'Met'],
  coming: ['busy', 'In staging'],
  unpolled: ['waiting', 'Not polled yet'],
  missed: ['attention', 'Missed'],
};

// A row of its own, since host names are long.
function drawHolders({holder, standby, handover}, classes = '') {
  if (!standby) return null;
  const differing = standby.filter(process => process.differs).length;
  const note = [
    holder && `${holder.command}, pid ${holder.pid}; `,
    `${count(standby.length)} standing by`,
    differing > 0 && `, ${count(differing)} with another job file`,
  ];
  const former = handover && `from ${handover.from}: ${handover.reason}`;
  return h(
      `div.tiles.holders${classes}`, tile('Holder', holder?.host ?? 'None', note),
      tile('Last handover', handover ? ago(handover.at) : 'None', former));
}

function drawTiles(status) {
  const {job, unsorted, archive} = status;
  const waiting = unsorted?.files ? ['the oldest: ', ago(unsorted.since)] : 'none waits';
  return [
    deliveryTiles(job, status),
    unsorted && tile('Unsorted', count(unsorted.files), waiting),
    archive &&
        tile('Archived', count(archive.files), link({job, view: 'archive'}, size(archive.bytes))),
  ];
}

function moodOfFinding({kind, standing}) {
  if (standing !== 'clear') return standing;
  return kind === 'unpolled' ? 'waiting' : 'plain';
}

function keyedFinding(node, finding) {
  return keyed(node, finding.kind, finding.target, finding.lane, finding.since);
}

export function drawFinding(finding) {
  const mood = moodOfFinding(finding);
  const node =
      h(`details.banner.${mood}`,
        h('summary', mood === 'plain' && 'Note: ', finding.message, ' ',
          since(finding.since, finding.message)),
        h('pre', finding.advice ?? 'This needs no command.'));
  return keyedFinding(node, finding);
}

// That polls have stopped stands above every view of the job.
function drawFindings({findings, finding_count}) {
  const rest = finding_count - findings.length;
  return [
    findings.filter(({kind}) => kind !== 'unpolled').map(drawFinding),
    rest > 0 && h('p.muted', `And ${count(rest)} more, which eoio status --all lists.`),
  ];
}

function expectationCells(expectation) {
  return [
    expectation.name,
    expectation.lane ?? h('span.muted', 'any'),
    badge(...EXPECTED_STATES[expectation.state]),
    ago(expectation.last_arrival),
    expectation.due && utc(expectation.due),
  ];
}

function drawExpectations({expectations, expectation_count: total}) {
  if (!expectations?.length) return null;
  const named = expectations.some(expectation => expectation.name);
  const headings = [named && 'Expectation', 'Lane', 'State', 'Last arrival', 'Due'];
  const note = `${count(expectations.length)} of ${count(total)}, the missed ones first.`;
  return card(
      'Expected arrivals', null, table(headings, expectations.map(expectationCells)),
      total > expectations.length && h('p.muted', note));
}

function drawDelivery(status) {
  return status.targets?.map(target => targetCard(status, target)) ?? drawLanes(status, status);
}

export function jobView(place, {targets}) {
  const {job} = place;
  const [tiles, findings] = [h('div.tiles'), h('div.findings')];
  const [holders, expected, lanes] = [h('div'), h('div.expected'), h('div')];
  const filter = searchBox(place, 'lane', 'Find a lane');
  const chart = activityChart(job);
  const getStatus = latestGetter();
  const redrawers = [
    redrawer(tiles, drawTiles),
    redrawer(holders, drawHolders),
    redrawer(findings, drawFindings),
    redrawer(expected, drawExpectations),
    redrawer(lanes, drawDelivery),
  ];

  async function updateStatus() {
    const {lane, lanes} = currentPlace();
    const status = await getStatus('job', {job, lane, lanes});
    for (const redraw of redrawers) redraw(status);
  }

  const delivery =
      targets ? [h('div.row.end.filter', filter), lanes] : card('Lanes', filter, lanes);
  return {
    node: [tiles, holders, findings, expected, delivery, chart.node],
    update({lane_count}) {
      filter.hidden = lane_count <= (targets?.length ?? 1) && !place.lane;
      return Promise.all([updateStatus(), chart.update()]);
    },
  };
}

function drawTroubles({findings, finding_count}) {
  const troubles = findings.filter(finding => moodOfFinding(finding) !== 'plain');
  const rest = troubles.length === findings.length ? finding_count - findings.length : 0;
  const draw = finding =>
      h(`div.banner.${moodOfFinding(finding)}`, clamp(finding.message),
        since(finding.since, finding.message));
  return h(
      'div.troubles', troubles.map(finding => keyedFinding(draw(finding), finding)),
      rest > 0 && h('p.muted', `And ${count(rest)} more.`));
}

function drawFigures(status) {
  const busy = status.lanes.filter(lane => lane.strip.length);
  const name = lane => lane.target ? subject(lane) : lane.lane;
  const drawTarget = target =>
      h('div.row.lane', h('span', subject(target)), standingBadges(target, status.polling));
  return [
    h('div.tiles.bare', drawTiles(status)),
    drawHolders(status, '.bare'),
    status.targets?.map(drawTarget),
    busy.map(lane => h('div.row.lane', h('span', name(lane)), drawStrip(lane))),
  ];
}

function drawJob(status) {
  const node = card(
      link({job: status.job}, status.job), standingBadges(status),
      status.error ? h('p.banner.attention', status.error) : drawTroubles(status),
      status.has_store && drawFigures(status));
  return keyed(node, status.job);
}

function drawJobs(statuses) {
  const part = (currentPlace().find ?? '').toLowerCase();
  const found = statuses.filter(({job}) => job.toLowerCase().includes(part));
  const troubled = found.filter(status => moodOf(status) !== 'clear').length;
  return [
    h('p.muted',
      `${count(found.length, 'job')}, ${count(troubled)} not clear. The worst come first.`),
    found.map(drawJob),
  ];
}

export function allJobsView(place) {
  const list = h('div.jobs');
  const redraw = redrawer(list, drawJobs);
  return {
    node: [searchBox(place, 'find', 'Find a job'), list],
    update: (_, statuses) => redraw(statuses),
  };
}
