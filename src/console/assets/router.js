// Addresses. A place is texts by name, such as {job, view, lane}, and is all that a view is made
// from. Each entry of the browser's history keeps its view, so Back finds it as it was left: with
// what had been loaded and unfolded, its scroll and its focus.

import {queryOf} from './api.js';

const MOST_KEPT = 20;
const visits = new Map();
let visit = null;

export function address(place) {
  return `#${queryOf(place)}`;
}

export function currentPlace() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

// Opens a new view, even of the place that is shown.
export function go(place) {
  if (address(place) !== location.hash) return location.assign(address(place));
  history.replaceState(null, '');
  dispatchEvent(new Event('hashchange'));
}

// For what a view changes by itself, such as a search while it is typed. Back passes over it.
export function amend(changes) {
  history.replaceState(history.state, '', address({...currentPlace(), ...changes}));
}

// That of the history's present entry: {scroll, focus, view}, of which the caller sets the last.
export function currentVisit() {
  if (!history.state) history.replaceState({id: Math.random(), scroll: 0}, '');
  const {id, scroll} = history.state;
  const next = visits.get(id) ?? {scroll};
  if (visit && visit !== next) visit.focus = document.activeElement;
  visit = next;
  visits.delete(id);
  visits.set(id, visit);
  if (visits.size > MOST_KEPT) visits.delete(visits.keys().next().value);
  return visit;
}

function noteScroll() {
  if (visit && visit === visits.get(history.state?.id)) visit.scroll = scrollY;
}

history.scrollRestoration = 'manual';
addEventListener('scroll', noteScroll);
addEventListener('click', noteScroll, true);
addEventListener('beforeunload', () => {
  if (history.state) history.replaceState({...history.state, scroll: scrollY}, '');
});
