// The list of dead letters.

import {latestGetter} from './api.js';
import {decisionButton} from './decide.js';
import {ago, badge, card, choice, clamp, count, field, h, link, liveSearch, redrawer, table, targetNames} from './dom.js';
import {REASONS} from './letter.js';
import {currentPlace} from './router.js';

function letterCells(filter, letter) {
  return [
    link({...filter, view: 'letter', id: letter.id}, h('code', letter.file)),
    letter.target,
    letter.lane,
    [badge('attention', letter.reason), letter.resent && [' ', badge('plain', 'resend')]],
    clamp(letter.error),
    ago(letter.time),
  ];
}

function retryAllButton({filter, refused, passed, version}) {
  const where = filter.target ? ` of target ${filter.target}` : '';
  const which = filter.text || filter.cause ? 'Those that the search finds' : 'They';
  return refused > 0 && decisionButton('', {
           label: 'Retry all',
           title: `Retry ${count(refused, 'rejected or exhausted file')}${where}`,
           effect: `${which} are queued again in their order. Other dead letters stay as they are.`,
           warning: passed > 0 &&
               `For ${
                        count(
                            passed,
                            'file')} the lane has gone on, so the receiver gets them out of order.`,
           parameters: {...filter, action: 'retry', id: 'all', seen: version},
         });
}

function drawList({filter, after, several, letters, total, more}) {
  const page = (label, after) => link({...filter, view: 'letters', after}, label);
  if (!total)
    return h(
        'p.empty', filter.text || filter.cause ? 'No dead letter matches.' : 'No dead letters.');
  const headings = ['File', several && 'Target', 'Lane', 'Reason', 'Error', 'Since'];
  const part = letters.length < total && `${count(letters.length)} of `;
  return [
    table(headings, letters.map(l => letterCells(filter, l)), letters.map(l => l.id)),
    h('p.row', h('span.muted', part, count(total, 'dead letter')), after && page('First page'),
      more && page('Next page', letters.at(-1).id)),
  ];
}

export function lettersView(place, status) {
  const [list, tools, heading] = [h('div'), h('div.row'), h('span')];
  const targets = targetNames(status);
  const getLetters = latestGetter();
  const redrawList = redrawer(list, drawList);
  const redrawTools = redrawer(tools, retryAllButton);
  const redrawHeading =
      redrawer(heading, target => ['Dead letters', target && ` of target ${target}`]);

  async function update() {
    const {target, text, cause, after} = currentPlace();
    const filter = {job: place.job, target, text, cause};
    const page = {...await getLetters('letters', {...filter, after}), filter, after};
    redrawHeading(target);
    redrawTools(page);
    redrawList({...page, several: targets.length > 0});
  }

  const search = liveSearch(
      '.search', field(place, 'Search', 'text', 'Name, lane, error…', '.wide'),
      choice(place, 'Reason', 'cause', Object.keys(REASONS), 'any'),
      targets.length > 0 && choice(place, 'Target', 'target', targets, 'any'));
  return {node: card(heading, tools, search, list), update};
}
