// One dead letter, with its payload, its history, and the decisions that fit it.

import {download, get, getBytes, latestGetter, NotFound} from './api.js';
import {timeline} from './audit.js';
import {correction} from './correction.js';
import {decisionButton} from './decide.js';
import {ago, badge, button, card, count, fileLink, h, link, redrawer, size} from './dom.js';
import {readPayload} from './payload.js';
import {keyed} from './redraw.js';
import {go} from './router.js';

export const REASONS = {
  'rejected': 'The target refused it. Correct the file or the target, and retry.',
  'exhausted': 'Every attempt failed. Retry once the cause is gone.',
  'invalid': 'It failed validation or mapping. Correct it, or retry after fixing the job.',
  'in-doubt': 'It may have arrived. Ask the receiver: confirm if it did, retry if it did not.',
  'conflict': 'Its number came before with other bytes, or its business key in another lane.',
  'incomplete': 'Its upload seems unfinished. The whole file takes its place when it comes.',
  'late': 'Its lane had already passed its number.',
};

const RETRY_RISKS = {
  'in-doubt': 'If the earlier attempt did arrive, the receiver gets this file twice.',
  'incomplete': 'If it was cut short, the receiver gets only a part of the file.',
  'conflict': 'It takes the place of its twin if that is unsent. Otherwise the receiver gets both.',
};
const OUT_OF_ORDER = 'Its lane has passed it, so it goes out of order.';
const REPEAT = 'The audit log has this very file already, so the receiver would get it twice.';

const EFFECTS = {
  retry: 'It is sent again as it is.',
  replace: 'The correction goes out under the same name and number.',
  confirm: 'You declare that it did arrive. It will never be sent again.',
  discard: 'It is never delivered, and its lane goes on.',
};

function effectsFor(letter) {
  if (letter.trigger_owed)
    return {
      retry: 'The file has arrived, so only its trigger is sent again.',
      confirm: 'You declare that its trigger did arrive. Nothing is sent again.',
      discard: 'The file stays on the target without a trigger, and its lane goes on.',
    };
  if (letter.vanished) return {...EFFECTS, retry: null};
  if (letter.unsorted)
    return {
      retry: 'It is unpacked and given its place again, by the job as it is now.',
      replace: 'The correction is taken as if the sender had staged it: packed and signed alike.',
      discard: 'It is never delivered. Its number stays open for a good file.',
    };
  if (letter.resent) return {...EFFECTS, replace: null, discard: 'It is not sent again.'};
  return letter.maybe_sent ? {...EFFECTS, replace: null} : EFFECTS;
}

function meaningOf(letter) {
  if (letter.repeat) return 'This very file has come before, and was dealt with. Discard it.';
  if (letter.trigger_owed) return 'The file has arrived, but its trigger is unconfirmed.';
  if (letter.vanished)
    return 'It vanished from staging before it was stored. Ask the sender for it.';
  if (letter.unsorted && letter.reason === 'invalid')
    return 'It could not be unpacked or given its place, so no target has had it.';
  if (letter.unsorted) return 'Its upload seems unfinished, and no target has had it.';
  return REASONS[letter.reason];
}

function riskOfRetry(letter) {
  if (letter.unsorted) return '';
  if (letter.trigger_owed)
    return letter.reason === 'in-doubt' ? 'If that did arrive, the receiver gets it twice.' : '';
  const passed = letter.passed && !letter.resent;
  return RETRY_RISKS[letter.reason] ?? (passed ? OUT_OF_ORDER : '');
}

function riskOfConfirm(letter) {
  if (letter.reason === 'in-doubt' || (letter.maybe_sent && !letter.trigger_owed)) return '';
  const facts = letter.attempts ? 'The target has accepted no attempt.' : 'eoio has never sent it.';
  return `${facts} Confirm only if it has reached the receiver in another way. Otherwise it is ` +
      'lost, and the log calls it delivered.';
}

function riskOfDiscard(letter) {
  return letter.maybe_sent && !letter.trigger_owed ?
      'It may have arrived, and discarding does not take it back. If it did, confirm it.' :
      '';
}

// Gives the buttons of those that fit the case, and of the others.
function decisions(list, letter, bytes, changed) {
  const effects = effectsFor(letter);
  const where = letter.target ? ` for target ${letter.target}` : '';
  const decide = (label, action, warning, more) =>
      effects[action] && decisionButton('', {
        label,
        title: `${label} ${letter.file}${where}`,
        effect: effects[action],
        warning,
        consent: changed &&
            'I know that it has changed since I opened it, and decide on it as it is now',
        parameters: {job: list.job, action, id: letter.id, seen: letter.version},
        done: () => go(list),
        ...more,
      });
  const confirm = decide('Confirm', 'confirm', riskOfConfirm(letter), {risky: true});
  const unfit = riskOfConfirm(letter) !== '';
  const fitting = [
    !unfit && confirm,
    decide('Retry', 'retry', letter.repeat ? REPEAT : riskOfRetry(letter)),
    decide(
        'Correct', 'replace', letter.reason !== 'incomplete' && riskOfRetry(letter),
        {more: () => correction(letter, bytes)}),
    decide('Discard', 'discard', riskOfDiscard(letter), {risky: true}),
  ];
  return {fitting, other: unfit && confirm};
}

function drawFacts(job, letter) {
  const facts = [
    ['File', fileLink(job, letter.file)],
    ['Target', letter.target],
    ['Lane', letter.lane],
    ['Number', letter.seq && [letter.seq, letter.period && ` of ${letter.period}`]],
    ['Attempts', count(letter.attempts)],
    ['Since', ago(letter.time)],
    ['SHA-256', h('code', letter.sha256)],
  ];
  return h('dl', facts.map(([name, value]) => value && [h('dt', name), h('dd', value)]));
}

function drawPayload(job, letter, {bytes, error, text, encoding}) {
  const save =
      button('.small', 'Download', () => download('payload', {job, id: letter.id}, letter.file));
  if (error) return card(`Payload, ${size(letter.size)}`, save, h('p.error', error));
  return card(
      `Payload, ${size(letter.size)}, shown as ${encoding}`, save,
      h('pre.payload', {tabIndex: 0}, text),
      bytes.length < letter.size && h('p.muted', `The first ${size(bytes.length)} are shown.`));
}

// A damaged payload must not keep anybody from deciding on its letter.
function readPreview(job, letter) {
  return getBytes('preview', {job, id: letter.id})
      .then(
          bytes => ({bytes, ...readPayload(bytes, bytes.length === letter.size)}),
          error => ({bytes: new Uint8Array(), error: error.message}));
}

function drawLetter(list, letter, preview, first) {
  const changed = letter.version !== first.version;
  const {fitting, other} = decisions(list, letter, preview.bytes, changed);
  const news = changed &&
      h('p.banner.waiting', {role: 'alert'},
        `This letter has changed since you opened it, when it was ${
            first.reason}. See its history.`);
  return card(
      [`Dead letter ${letter.id} `, badge('attention', letter.reason)], fitting,
      keyed(news, 'news'), h('p', meaningOf(letter)),
      letter.error && h('pre.banner.attention', letter.error), drawFacts(list.job, letter),
      other && h('details.other', h('summary.muted', 'If it has arrived in another way'), other));
}

function drawGone(list, id) {
  return h(
      'p.card.empty', `Entry ${id} is no dead letter now. `, link(list, 'To the dead letters'));
}

// The place also holds the search that led here, to which a decision returns.
export function letterView({id, ...place}) {
  const {job} = place;
  const list = {...place, view: 'letters'};
  const node = h('div');
  const getLetter = latestGetter();
  const redraw = redrawer(node, parts => parts.map((part, i) => keyed(part, i)));
  let [first, shown, preview] = [null, undefined, null];

  function unlessGone(error) {
    if (!(error instanceof NotFound)) throw error;
    return null;
  }

  async function update() {
    const letter = await getLetter('letter', {job, id}).catch(unlessGone);
    if (letter && letter.version === shown && !preview.error) return;
    const story = await get('audit', {job, entry: id});
    if (letter && !preview?.encoding) preview = await readPreview(job, letter);
    first ??= letter;
    shown = letter?.version;
    redraw([
      letter ? drawLetter(list, letter, preview, first) : drawGone(list, id),
      letter && drawPayload(job, letter, preview),
      card('History', null, timeline(story.records)),
    ]);
  }

  return {node, update};
}
