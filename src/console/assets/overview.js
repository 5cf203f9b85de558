// All jobs at a glance, and one job's findings, expected arrivals and targets.

import {get} from './api.js';
import {activityChart} from './chart.js';
import {ago, badge, card, count, fill, h, link, redrawer, size, table, utc} from './dom.js';
import {drawLanes, drawStrip, subject} from './lanes.js';
import {deliveryTiles, standingBadges, targetCard, tile} from './target.js';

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

function drawFinding(finding) {
  const note = finding.standing === 'clear';
  return h(
      `details.banner.${note ? 'plain' : finding.standing}`,
      h('summary', note && 'Note: ', finding.message),
      h('pre', finding.advice ?? 'This needs no command.'));
}

function drawFindings({findings, total}) {
  const rest = total - findings.length;
  return [
    findings.map(drawFinding),
    rest > 0 && h('p.muted', `And ${count(rest)} more, which eoio status lists.`),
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

function drawExpectations({expectations, total}) {
  if (!expectations?.length) return null;
  const named = expectations.some(expectation => expectation.name);
  const headings = [named && 'Expectation', 'Lane', 'State', 'Last arrival', 'Due'];
  const note = `${count(expectations.length)} of ${count(total)}, the missed ones first.`;
  return card(
      'Expected arrivals', null, table(headings, expectations.map(expectationCells)),
      total > expectations.length && h('p.muted', note));
}

function drawDelivery({job, targets, lanes, total}) {
  return targets ? targets.map(target => targetCard(job, target, lanes)) :
                   drawLanes({job, lanes, total});
}

export function jobView({job}, {targets}) {
  const [tiles, findings] = [h('div.tiles'), h('div.findings')];
  const [holders, expected, lanes] = [h('div'), h('div.expected'), h('div')];
  const filter = h('input', {type: 'search', placeholder: 'Find a lane', ariaLabel: 'Find a lane'});
  const chart = activityChart(job);
  const redrawTiles = redrawer(tiles, drawTiles);
  const redrawHolders = redrawer(holders, drawHolders);
  const redrawFindings = redrawer(findings, drawFindings);
  const redrawExpected = redrawer(expected, drawExpectations);
  const redrawLanes = redrawer(lanes, drawDelivery);

  async function updateLanes(known) {
    const lane = filter.value.trim();
    const status = known && !lane ? known : (await get('jobs', {lane})).find(s => s.job === job);
    if (lane === filter.value.trim())
      redrawLanes(
          {job, targets: status.targets, lanes: status.lanes ?? [], total: status.lane_count});
  }

  filter.oninput = () => updateLanes().catch(error => fill(lanes, h('p.error', error.message)));
  const delivery =
      targets ? [h('div.row.end.filter', filter), lanes] : card('Lanes', filter, lanes);
  return {
    node: [tiles, holders, findings, expected, delivery, chart.node],
    async update(status) {
      redrawTiles(status);
      redrawHolders(status);
      redrawFindings({findings: status.findings, total: status.finding_count});
      redrawExpected({expectations: status.expectations, total: status.expectation_count});
      filter.hidden = status.lane_count <= (status.targets?.length ?? 1);
      await Promise.all([updateLanes(status), chart.update()]);
    },
  };
}

function drawJob(status) {
  const title = link({job: status.job}, status.job);
  if (status.error) return card(title, standingBadges(status), h('p.error', status.error));
  if (!status.has_store) return card(title, badge('plain', 'Has not run yet'));
  const busy = status.lanes.filter(lane => lane.strip.length).slice(0, 5);
  const name = lane => lane.target ? subject(lane) : lane.lane;
  const drawTarget = target =>
      h('div.row.lane', h('span', subject(target)), standingBadges(target));
  return card(
      title, standingBadges(status), h('div.tiles.bare', drawTiles(status)),
      drawHolders(status, '.bare'), status.targets?.map(drawTarget),
      busy.map(lane => h('div.row.lane', h('span', name(lane)), drawStrip(lane))));
}

export function allJobsView() {
  const node = h('div');
  const redraw = redrawer(node, statuses => statuses.map(drawJob));
  return {node, update: (_, statuses) => redraw(statuses)};
}
