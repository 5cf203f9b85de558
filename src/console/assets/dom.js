// Building blocks. Strings only ever become text nodes, and the page's policy forbids the rest.

import {queryOf} from './api.js';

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
  return h('a', {href: `#${queryOf(place)}`}, ...children);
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

// It is disabled while `action` is at work, and a failure shows.
export function button(classes, label, action) {
  const node = h(`button${classes}`, {type: 'button'}, label);
  node.onclick = async () => {
    node.disabled = true;
    try {
      await action();
    } catch (error) {
      toast(`Failed: ${error.message}`);
    }
    node.disabled = false;
  };
  return node;
}

export function card(title, tools, ...children) {
  return h('section.card', h('div.row.spread', h('h2', title), h('div.row', tools)), children);
}

export function row(headings, cells) {
  const tr = h('tr', cells.map(cell => h('td', cell)));
  headings.forEach((heading, i) => tr.cells[i].dataset.label = heading);
  return tr;
}

export function table(headings, rows) {
  return h(
      'table', h('thead', h('tr', headings.map(heading => h('th', heading)))),
      h('tbody', rows.map(cells => row(headings, cells))));
}

export function badge(mood, text) {
  return h(`span.badge.${mood}`, text);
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

function agoText(time) {
  const seconds = (Date.now() - Date.parse(time)) / 1000;
  const unit = [[86400, 'd'], [3600, 'h'], [60, 'min']].find(([length]) => seconds >= length);
  return unit ? `${Math.floor(seconds / unit[0])} ${unit[1]} ago` : 'just now';
}

export function ago(time) {
  return time ? h('time', {dateTime: time, title: time}, agoText(time)) : 'never';
}

export function refreshTimes() {
  for (const node of document.querySelectorAll('time')) node.textContent = agoText(node.dateTime);
}

// Redraws only when the data has changed, so that focus and selected text survive a refresh.
export function redrawer(node, draw) {
  let last = null;
  return data => {
    const text = JSON.stringify(data);
    if (text !== last) fill(node, draw(data));
    last = text;
  };
}
