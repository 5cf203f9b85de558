// The form for a corrected file. It has one payload at a time, the letter's own or a chosen file,
// and sends the one that it shows.

import {session} from './api.js';
import {fill, h, size} from './dom.js';
import {equalBytes, readPayload} from './payload.js';

const EDIT_LIMIT = 256 * 1024;

// `stored` is the start of the letter's payload. Gives what a decision's more() does.
export function correction(letter, stored) {
  const editor = h('textarea', {rows: 12, spellcheck: false});
  const caption = h('span');
  const picker = h('input', {type: 'file'});
  const limit = size(session.upload_limit);
  let body = null;
  let choices = 0;

  function refuse(why) {
    editor.hidden = true;
    fill(caption, why);
    body = () => {
      throw new Error(why);
    };
  }

  // Returns whether the bytes can be edited.
  function edit(name, bytes) {
    const payload = bytes.length <= EDIT_LIMIT && readPayload(bytes, true);
    if (!payload.bytesOf) return false;
    editor.hidden = false;
    editor.value = payload.text;
    fill(caption, `This is sent: ${name}, in ${payload.encoding}. You can edit it here.`);
    body = () => payload.bytesOf(editor.value);
    return true;
  }

  // It is read at once, so that what becomes of it on the disk no longer matters.
  async function choose(file) {
    const choice = ++choices;
    if (file.size > session.upload_limit)
      return refuse(`${file.name} is larger than ${limit}; use eoio dlq replace.`);
    refuse(`${file.name} is still being read.`);
    const read = await file.arrayBuffer().catch(() => null);
    if (choice !== choices) return;
    if (!read) return refuse(`${file.name} cannot be read.`);
    const bytes = new Uint8Array(read);
    if (edit(file.name, bytes)) return;
    fill(caption, `This is sent as it is: ${file.name}, ${size(bytes.length)}.`);
    body = () => bytes;
  }

  function start() {
    choices++;
    if (stored.length < letter.size || !edit('the stored file', stored))
      refuse('This file cannot be edited here. Choose a corrected one.');
  }

  picker.onchange = () => picker.files.length ? choose(picker.files[0]) : start();
  start();
  return {
    extra: [h('label', caption, editor), h('label', `Or take a file of up to ${limit}`, picker)],
    body() {
      const bytes = body();
      if (bytes.length === letter.size && equalBytes(bytes, stored))
        throw new Error('Nothing was changed.');
      return bytes;
    },
  };
}
