// A payload as text, and edited text as a payload. Each encoding here gives back the very bytes
// that it has read, and each line keeps its own ending, so an edit changes nothing else.

const LINE_END = /\r\n|\r|\n/g;
const DRIFT = 50;
const MOST_CELLS = 3e7;

export function equalBytes(a, b) {
  return a.length === b.length && a.every((byte, i) => byte === b[i]);
}

const UTF8 = {
  name: 'UTF-8',
  decode: bytes => new TextDecoder('utf-8', {ignoreBOM: true}).decode(bytes),
  encode: text => new TextEncoder().encode(text),
};

function utf16(little) {
  const name = little ? 'UTF-16LE' : 'UTF-16BE';
  function encode(text) {
    const units = new DataView(new ArrayBuffer(2 * text.length));
    for (let i = 0; i < text.length; i++) units.setUint16(2 * i, text.charCodeAt(i), little);
    return new Uint8Array(units.buffer);
  }
  return {name, encode, decode: bytes => new TextDecoder(name, {ignoreBOM: true}).decode(bytes)};
}

// `letters` has the character of each byte.
function singleByte(name, letters) {
  const bytesOf = new Map(letters.map((letter, byte) => [letter, byte]));
  function byteOf(letter) {
    if (bytesOf.has(letter)) return bytesOf.get(letter);
    throw new Error(`This file is in ${name}, which has no “${letter}”.`);
  }
  return {
    name,
    decode: bytes => Array.from(bytes, byte => letters[byte]).join(''),
    encode: text => Uint8Array.from([...text], byteOf),
  };
}

const ALL_BYTES = [...Array(256).keys()];
// Browsers take this name for windows-1252, which would let a “€” into such a file.
const LATIN1 = singleByte('ISO-8859-1', ALL_BYTES.map(byte => String.fromCharCode(byte)));

// Of an encoding with several bytes a character, it writes only those that take one.
function named(label) {
  if (/^(iso[-_]?8859-1|latin-?1|(us-)?ascii)$/i.test(label)) return LATIN1;
  if (/^utf-?(8|16)/i.test(label)) return null;
  try {
    const decoder = new TextDecoder(label);
    const letters = ALL_BYTES.map(byte => decoder.decode(Uint8Array.of(byte)));
    return {...singleByte(label, letters), decode: bytes => decoder.decode(bytes)};
  } catch {
    return LATIN1;
  }
}

// The start of a file may end in the middle of a character.
function isUtf8(bytes, whole) {
  try {
    new TextDecoder('utf-8', {fatal: true}).decode(bytes, {stream: !whole});
    return true;
  } catch {
    return false;
  }
}

function encodingOf(bytes, whole) {
  const start = LATIN1.decode(bytes.subarray(0, 200));
  if (/^(\xff\xfe|[^\0]\0[^\0]\0)/.test(start)) return utf16(true);
  if (/^(\xfe\xff|\0[^\0]\0[^\0])/.test(start)) return utf16(false);
  if (/^(UNA.{6}\s*)?UNB.UNOC/s.test(start)) return LATIN1;
  const label = /^<\?xml[^>]*encoding\s*=\s*["']([^"']+)/.exec(start)?.[1];
  return (label && named(label)) ?? (isUtf8(bytes, whole) ? UTF8 : named('windows-1252'));
}

// For each edited line, the old one that it is or stands for, by the fewest changed, added and
// dropped lines. It looks only at alignments within DRIFT lines of the straight one.
function matchLines(old, edited) {
  const low = Math.min(0, old.length - edited.length) - DRIFT;
  const width = Math.abs(old.length - edited.length) + 2 * DRIFT + 1;
  if (edited.length * width > MOST_CELLS)
    throw new Error('Too many lines were added or dropped to keep their endings. Choose a file.');
  // By [e, o]: the cost of making the first e edited lines from the first o old ones.
  const costs = new Uint32Array((edited.length + 1) * width);
  const fits = (e, o) => e >= 0 && o >= 0 && o - e >= low && o - e < low + width;
  const cost = (e, o) => fits(e, o) ? costs[e * width + o - e - low] : Infinity;
  const paired = (e, o) => cost(e - 1, o - 1) + (edited[e - 1] === old[o - 1] ? 0 : 1);
  for (let e = 0; e <= edited.length; e++) {
    for (let o = Math.max(e + low, e ? 0 : 1); o <= old.length && fits(e, o); o++)
      costs[e * width + o - e - low] =
          Math.min(paired(e, o), cost(e - 1, o) + 1, cost(e, o - 1) + 1);
  }
  const matches = [];
  for (let [e, o] = [edited.length, old.length]; e && o;) {
    if (cost(e, o) === paired(e, o))
      matches[--e] = --o;
    else if (cost(e, o) === cost(e - 1, o) + 1)
      e--;
    else
      o--;
  }
  return matches;
}

// A browser's editor knows only "\n". A new line ends as the one before it does.
function withEndings(edited, original) {
  const endings = original.match(LINE_END) ?? [];
  const lines = edited.split('\n');
  const matches = new Set(endings).size > 1 ? matchLines(original.split(LINE_END), lines) : [];
  let ending = endings[0] ?? '\n';
  const ended = (line, i) => line + (ending = endings[matches[i]] ?? ending);
  return lines.slice(0, -1).map(ended).join('') + lines.at(-1);
}

// Gives {text, encoding, bytesOf(edited text)}. The last is null unless the bytes are a `whole`
// file, and one whose text leads back to them.
export function readPayload(bytes, whole) {
  const encoding = encodingOf(bytes, whole);
  const decoded = encoding.decode(bytes);
  const mark = decoded.startsWith('\ufeff') ? '\ufeff' : '';
  const original = decoded.slice(mark.length);
  const text = original.replace(LINE_END, '\n');
  const bytesOf = edited => encoding.encode(mark + withEndings(edited, original));
  let editable = whole && !text.includes('\0');
  try {
    editable &&= equalBytes(bytesOf(text), bytes);
  } catch {
    editable = false;
  }
  return {text, encoding: encoding.name, bytesOf: editable ? bytesOf : null};
}
