// Building blocks. Strings only ever become text nodes, and the page's policy forbids the rest.

import {now} from './api.js';
import {keyed, patch} from './redraw.js';
import {address, amend, go} from './router.js';

// Characters that would hide or reorder what stands around them.
const DECEPTIVE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

function visible(text) {
  return text.replace(DECEPTIVE, c => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function fill(node, ...children) {
  const shown = children.flat(Infinity).filter(child => child || child === 0);
  node.replaceChildren(...shown.map(child => child instanceof Node ? child : visible(`${child}`)));
  return node;
}

// h('a.small', {href}, 'text'): a tag with its classes, optional properties, and children.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const node = document.createElement(tag);
  node.classList.add(...classes);
  if (rest[0]?.constructor === Object) Object.assign(node, rest.shift());
  return fill(node, rest);
}

export function byId(id) {
  return document.getElementById(id);
}

export function link(place, ...children) {
  return h('a', {href: address(place)}, ...children);
}

export function fileLink(job, file) {
  return file && link({job, view: 'file', file}, h('code', file));
}

let toastTimer = 0;

export function toast(text) {
  clearTimeout(toastTimer);
  fill(byId('toast'), text);
  toastTimer = setTimeout(() => fill(byId('toast')), 6000);
}

// A failure of `action` shows. While that is at work, the button takes no click but keeps the
// focus.
export function button(classes, label, action) {
  const onclick = async ({currentTarget: node}) => {
    if (node.ariaBusy) return;
    node.ariaBusy = true;
    try {
      await action();
    } catch (error) {
      toast(`Failed: ${error.message}`);
    }
    node.ariaBusy = null;
  };
  return h(`button${classes}`, {type: 'button', onclick}, label);
}

export function card(title, tools, ...children) {
  return h('section.card', h('div.row.spread', h('h2', title), h('div.row', tools)), children);
}

export function row(headings, cells) {
  const tr = h('tr', cells.map(cell => h('td', cell)));
  headings.forEach((heading, i) => tr.cells[i].dataset.label = heading);
  return tr;
}

// A column whose heading is null or false is left out. `keys` tell the rows apart in a refresh.
export function table(headings, rows, keys = []) {
  const shown = cells => cells.filter((_, i) => headings[i] !== null && headings[i] !== false);
  return h(
      'table', h('thead', h('tr', shown(headings).map(heading => h('th', heading)))),
      h('tbody', rows.map((cells, i) => keyed(row(shown(headings), shown(cells)), keys[i]))));
}

// A labelled field of a search, which starts with what `place` holds under its name.
export function field(place, label, name, placeholder, classes = '') {
  return h(`label${classes}`, label, h('input', {name, placeholder, value: place[name] ?? ''}));
}

export function choice(place, label, name, words, none) {
  const options = words.map(word => h('option', {selected: word === place[name]}, word));
  return h('label', label, h('select', {name}, h('option', {value: ''}, none), options));
}

// Submitting it goes to `place` with what was typed, so that each search has an address.
export function searchForm(place, ...fields) {
  const form = h('form.search', fields, h('button.primary', 'Search'));
  form.onsubmit = event => {
    event.preventDefault();
    const typed = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
    go({...place, ...Object.fromEntries(typed)});
  };
  return form;
}

// Changes the address of the view that is shown, and has it updated.
export function narrow(changes) {
  amend(changes);
  dispatchEvent(new Event('narrowed'));
}

// Fields that narrow a list while they are typed in, and take it back to its first page.
export function liveSearch(classes, ...fields) {
  const oninput = ({target}) => narrow({[target.name]: target.value.trim(), after: null});
  return h(`div${classes}`, {role: 'search', oninput}, fields);
}

export function searchBox(place, name, label) {
  const value = place[name] ?? '';
  return liveSearch(
      '', h('input', {type: 'search', name, value, placeholder: label, ariaLabel: label}));
}

// None in a job with one target.
export function targetNames(status) {
  return (status.targets ?? []).map(({target}) => target);
}

export function badge(mood, text) {
  return h(`span.badge.${mood}`, text);
}

// A few lines of a text. A long name must not use them up before the words that matter.
export function clamp(text) {
  return text && h('span.clamp', {title: text}, text.replace(/(\S{30})\S{15,}(\S{20})/gu, '$1…$2'));
}

export function count(number, noun) {
  const digits = number.toLocaleString('en');
  return noun ? `${digits} ${noun}${number === 1 ? '' : 's'}` : digits;
}

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), 3);
  const unit = ['B', 'KiB', 'MiB', 'GiB'][power];
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${unit}`;
}

export function stamp(time) {
  return time && h('span.stamp', {title: time}, time.slice(0, 19).replace('T', ' '));
}

export function utc(time) {
  return h('span.stamp', {title: time}, `${time.slice(0, 16).replace('T', ' ')} UTC`);
}

function agoText(time) {
  const seconds = (now() - Date.parse(time)) / 1000;
  const unit = [[86400, 'd'], [3600, 'h'], [60, 'min']].find(([length]) => seconds >= length);
  return unit ? `${Math.floor(seconds / unit[0])} ${unit[1]} ago` : 'just now';
}

// "since 09:12 UTC, 5 min ago", with the date if that is not today. Nothing if the `words`
// beside it have that time.
export function since(time, words) {
  if (!time) return null;
  const today = time.slice(0, 10) === new Date(now()).toISOString().slice(0, 10);
  const when = time.slice(today ? 11 : 0, 16).replace('T', ' ');
  return !words?.includes(when) && h('span.muted.since', `since ${when} UTC, `, ago(time));
}

export function ago(time) {
  return time ? h('time', {dateTime: time, title: time}, agoText(time)) : 'never';
}

// Gives a function that draws its argument into `node`, and leaves alone what is as it was. Of
// the handlers in a drawing, only onclick is kept up to date.
export function redrawer(node, draw) {
  return data => patch(node, [...h('div', [draw(data)]).childNodes]);
}

export function refreshTimes() {
  for (const node of document.querySelectorAll('time')) redrawer(node, agoText)(node.dateTime);
}
