// The dead letters: the list, and one letter with its payload and decisions.

import {download, get, getBytes, session} from './api.js';
import {timeline} from './audit.js';
import {decisionButton} from './decide.js';
import {ago, badge, button, card, count, fileLink, fill, h, link, redrawer, size, table} from './dom.js';

const REASONS = {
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
  'conflict': 'It takes the place of its twin if that is unsent, and otherwise goes out of order.',
};
const OUT_OF_ORDER = 'Its lane has passed it, so it goes out of order.';

function letterCells(job, letter) {
  return [
    link({job, view: 'letter', id: letter.id}, h('code', letter.file)),
    letter.target,
    letter.lane,
    [badge('attention', letter.reason), letter.resent && [' ', badge('plain', 'resend')]],
    h('span.clamp', letter.error),
    ago(letter.time),
  ];
}

export function lettersView({job, target, after}, status) {
  const list = h('div');
  const retryAll = decisionButton('', {
    label: 'Retry all',
    title: `Retry all rejected and exhausted files${target ? ` of target ${target}` : ''}`,
    effect: 'They are queued again in their order. Other dead letters stay as they are.',
    parameters: {job, target, action: 'retry', id: 'all'},
  });
  const headings = ['File', 'targets' in status && 'Target', 'Lane', 'Reason', 'Error', 'Since'];
  const redraw = redrawer(list, ({letters, more}) => {
    if (retryAll) retryAll.hidden = !letters.length;
    if (!letters.length) return h('p.empty', 'No dead letters.');
    return [
      table(headings, letters.map(l => letterCells(job, l))),
      more && h('p', link({job, view: 'letters', target, after: letters.at(-1).id}, 'Next page')),
    ];
  });
  return {
    node: card(['Dead letters', target && ` of target ${target}`], retryAll, list),
    update: async () => redraw(await get('letters', {job, target, after})),
  };
}

// The text and its line ending, if an edit would leave every other byte as it is.
function editable(bytes, letter) {
  const text = new TextDecoder('utf-8', {ignoreBOM: true}).decode(bytes);
  const ending = text.includes('\r') ? '\r\n' : '\n';
  const again = new TextEncoder().encode(text.replace(/\r\n?|\n/g, ending));
  const same = again.length === letter.size && again.every((byte, i) => byte === bytes[i]);
  return same && !text.includes('\0') && {text, ending};
}

function correction(letter, bytes) {
  const source = editable(bytes, letter);
  const editor = source && h('textarea', {rows: 12, spellcheck: false});
  if (editor) editor.defaultValue = source.text;
  const picker = h('input', {type: 'file', required: !source});
  const limit = size(session.upload_limit);
  return {
    extra: [
      source && h('label', 'Edit it here', editor),
      h('label', `${source ? 'Or upload' : 'Upload'} a file of up to ${limit}`, picker),
    ],
    body() {
      const file = picker.files[0];
      if (file?.size > session.upload_limit)
        throw new Error(`The file is larger than ${limit}; use eoio dlq replace.`);
      if (file) return file;
      const text = editor.value.replaceAll('\n', source.ending);
      if (text === source.text) throw new Error('Nothing was changed.');
      return text;
    },
  };
}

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
  if (letter.unsorted)
    return {
      retry: 'It is unpacked and given its place again, by the job as it is now.',
      replace: 'The correction is taken as if the sender had staged it: packed and signed alike.',
      discard: 'It is never delivered. Its number stays open for a good file.',
    };
  if (letter.resent) return {...EFFECTS, replace: null, discard: 'It is not sent again.'};
  return letter.reason === 'in-doubt' ? {...EFFECTS, replace: null} : EFFECTS;
}

function meaningOf(letter) {
  if (letter.trigger_owed) return 'The file has arrived, but its trigger is unconfirmed.';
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

function decisions(job, letter, bytes) {
  const risk = riskOfRetry(letter);
  const effects = effectsFor(letter);
  const where = letter.target ? ` for target ${letter.target}` : '';
  const decide = (label, action, warning, more) =>
      effects[action] && decisionButton('', {
        label,
        title: `${label} ${letter.file}${where}`,
        effect: `${effects[action]} ${warning}`,
        parameters: {job, action, id: letter.id},
        done: () => location.hash = link({job, view: 'letters'}).hash,
        ...more,
      });
  return [
    decide('Retry', 'retry', risk, {risky: risk !== ''}),
    decide('Correct', 'replace', risk, {more: () => correction(letter, bytes)}),
    decide('Confirm', 'confirm', '', {risky: true}),
    decide('Discard', 'discard', '', {risky: true}),
  ];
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

function drawPayload(letter, {bytes, error}) {
  if (error) return h('p.error', error);
  const encoding = {'255,254': 'utf-16le', '254,255': 'utf-16be'}[bytes.slice(0, 2)] ?? 'utf-8';
  return [
    h('pre.payload', {tabIndex: 0},
      new TextDecoder(encoding).decode(bytes).replaceAll('\r\n', '\n')),
    bytes.length < letter.size && h('p.muted', `The first ${size(bytes.length)} are shown.`),
  ];
}

// A damaged payload must not keep anybody from deciding on its letter.
function readPreview(job, id) {
  return getBytes('preview', {job, id})
      .then(bytes => ({bytes}), error => ({bytes: new Uint8Array(), error: error.message}));
}

export function letterView({job, id}) {
  const node = h('div');
  async function load() {
    const letter = await get('letter', {job, id});
    const [preview, story] =
        await Promise.all([readPreview(job, id), get('audit', {job, entry: id})]);
    const save = button('.small', 'Download', () => download('payload', {job, id}, letter.file));
    fill(
        node,
        card(
            [`Dead letter ${letter.id} `, badge('attention', letter.reason)],
            decisions(job, letter, preview.bytes), h('p', meaningOf(letter)),
            letter.error && h('pre.banner.attention', letter.error), drawFacts(job, letter)),
        card(`Payload, ${size(letter.size)}`, save, drawPayload(letter, preview)),
        card('History', null, timeline(story.records)));
  }
  return {node, load};
}
