// Deliveries over time.

import {latestGetter} from './api.js';
import {button, card, count, h, narrow, redrawer} from './dom.js';
import {currentPlace} from './router.js';

const SPANS = {
  hour: 'Hour',
  day: 'Day',
  month: '30 days',
};
const SERIES = {
  delivered: number => `${count(number)} delivered`,
  resent: number => `${count(number)} resent`,
  duplicate: number => count(number, 'duplicate'),
  dead: number => count(number, 'dead letter'),
};
const EVENTS = Object.keys(SERIES);

// The next even number of the form 2, 4, 6, 8, 10, 20, ..., so that the middle line is whole.
function ceiling(value) {
  const step = 2 * 10 ** Math.max(Math.ceil(Math.log10(value || 1)) - 1, 0);
  return Math.max(Math.ceil(value / step), 1) * step;
}

function drawBar(bar, top, label) {
  const parts = EVENTS.filter(event => bar[event]).map(event => {
    const part = h(`i.${event}`);
    part.style.height = `${100 * bar[event] / top}%`;
    return part;
  });
  const counts = EVENTS.map(event => SERIES[event](bar[event]));
  const told = bar.pruned ? 'its records were pruned' : counts.join(', ');
  return h('div.bar', {title: `${label(bar)} UTC: ${told}`}, parts);
}

function draw({span, bars}) {
  const label = bar => span === 'month' ? bar.time.slice(5, 10) : bar.time.slice(11, 16);
  const total = event => SERIES[event](bars.reduce((sum, bar) => sum + bar[event], 0));
  const top = ceiling(Math.max(...bars.map(bar => EVENTS.reduce((sum, e) => sum + bar[e], 0))));
  const legend = EVENTS.filter(event => event !== 'resent' || bars.some(bar => bar.resent));
  const pruned = bars.findLast(bar => bar.pruned);
  const marks = [0, 1, 2, 3, 4].map(i => bars[Math.round(i * (bars.length - 1) / 4)]);
  return [
    h('div.scale', [top, top / 2, 0].map(value => h('span', count(value)))),
    h('div.bars', bars.map(bar => drawBar(bar, top, label))),
    h('div.marks', marks.map(bar => h('span', label(bar)))),
    h('div.legend', legend.map(e => h('span', h(`i.${e}`), total(e))),
      pruned && h('span', `Records up to ${label(pruned)} were pruned, and are not all counted`),
      h('span', 'UTC')),
  ];
}

export function activityChart(job) {
  const chart = h('div.chart');
  const redraw = redrawer(chart, draw);
  const getBars = latestGetter();
  const buttons =
      Object.keys(SPANS).map(span => button('.small', SPANS[span], () => narrow({span})));

  async function update() {
    const span = Object.keys(SPANS).find(name => name === currentPlace().span) ?? 'day';
    Object.keys(SPANS).forEach((name, i) => buttons[i].ariaPressed = name === span);
    redraw({span, bars: await getBars('activity', {job, span})});
  }

  return {node: card('Deliveries', h('div.choice', buttons), chart), update};
}
