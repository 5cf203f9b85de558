// The archive: a search, and a resend that is previewed before it is decided.

import {download, get, latestGetter, queryOf} from './api.js';
import {decisionButton} from './decide.js';
import {badge, button, card, choice, count, field, fileLink, fill, h, link, redrawer, searchForm, size, stamp, table, targetNames, utc} from './dom.js';
import {amend} from './router.js';

function number(file) {
  return h('code', file.seq, file.period && ` of ${file.period}`);
}

function drawPlanned(job, files) {
  const cells = file => [fileLink(job, file.file), file.lane, number(file), stamp(file.delivered)];
  return table(['File', 'Lane', 'Number', 'Delivered (UTC)'], files.map(cells));
}

function resendButton(request, plan, done) {
  const where = request.target ? ` to target ${request.target}` : '';
  return decisionButton('.primary', {
    label: 'Resend',
    title: `Resend ${count(plan.count, 'file')}${where}`,
    effect:
        'The receiver gets them a second time, in their order. Make sure that it has lost them.',
    risky: true,
    consent: plan.omitted.length > 0 && 'Send these although the others cannot go',
    parameters: {...request, action: 'resend', plan: plan.plan},
    done,
  });
}

function drawPlan(request, plan, done) {
  const rest = plan.count - plan.files.length;
  const verdict = `${count(plan.count, 'file')} (${size(plan.bytes)}) would be sent again.`;
  return [
    plan.omitted.map(words => h('p.banner.waiting', words)),
    plan.count ? h('div.row.spread', h('strong', verdict), resendButton(request, plan, done)) :
                 h('p.empty', 'No such file can be sent again.'),
    plan.count > 0 && drawPlanned(request.job, plan.files),
    rest > 0 && h('p.muted', `And ${count(rest)} more.`),
  ];
}

// Only what a preview has shown can be sent, so any change of the form takes the preview away.
// The address holds the choice that is previewed.
function resendForm(job, targets) {
  const preview = h('div.plan');
  const form =
      h('form.search.resend-form',
        targets.length > 0 && choice({}, 'Target', 'target', targets, 'choose'),
        field({}, 'Lane', 'lane', 'any'), field({}, 'From number', 'from', ''),
        field({}, 'Through', 'through', 'the same'), field({}, 'Period', 'period', 'the latest'),
        field({}, 'Cycle', 'cycle', 'the latest'), field({}, 'Since', 'since', '2h, 7d, date'),
        field({}, 'Until', 'until', 'now'), h('button', 'Preview'));
  if (targets.length) form.elements.target.required = true;
  const typed = () => Object.fromEntries([...new FormData(form)].map(([k, v]) => [k, v.trim()]));
  function clear() {
    fill(preview);
    amend({resend: null});
  }

  form.oninput = clear;
  form.onsubmit = async event => {
    event.preventDefault();
    const request = {job, ...typed()};
    amend({resend: queryOf(typed())});
    const shown = await get('resend', request)
                      .then(
                          plan => drawPlan(request, plan, clear),
                          error => h('p.error', {role: 'alert'}, error.message));
    if (JSON.stringify(request) === JSON.stringify({job, ...typed()})) fill(preview, shown);
  };

  function show(values) {
    for (const input of form.elements) input.value = values[input.name] ?? '';
    form.requestSubmit();
  }

  function choose({target, lane, period, cycle, seq}) {
    show({target, lane, period, cycle, from: seq});
    form.scrollIntoView({block: 'center'});
  }

  return {node: [form, preview], show, choose};
}

function fileCells(job, file, choose) {
  const save = () => download('archived', {job, target: file.target, entry: file.entry}, file.file);
  return [
    fileLink(job, file.file),
    file.target,
    file.lane,
    number(file),
    size(file.size),
    stamp(file.delivered),
    file.resending ? badge('busy', 'On its way') : stamp(file.resent),
    h('div.row.end', button('.small', 'Download', save),
      button('.small', 'Choose', () => choose(file))),
  ];
}

function drawPending({job, resends, versions}) {
  const cancel = decisionButton('.small', {
    label: 'Call off',
    title: `Call off the resends of ${job}`,
    effect: 'Those that are not out yet are not sent again. They stay in the archive.',
    parameters: {job, action: 'cancel', seen: versions.resends},
  });
  return resends > 0 && [h('span.muted', `${count(resends, 'resend')} still to go`), cancel];
}

function drawTotals({files, bytes, oldest}) {
  return [`${count(files, 'file')}, ${size(bytes)}`, oldest && [', since ', utc(oldest)]];
}

export function archiveView({skip, resend: chosen, ...place}, status) {
  const {job} = place;
  const targets = targetNames(status);
  const [list, totals, pending] = [h('div'), h('span.muted'), h('div.row')];
  const resend = resendForm(job, targets);
  const headings = [
    'File', targets.length > 0 && 'Target', 'Lane', 'Number', 'Size', 'Delivered (UTC)', 'Resent',
    ''
  ];
  const getFiles = latestGetter();
  const redrawTotals = redrawer(totals, drawTotals);
  const redrawPending = redrawer(pending, drawPending);
  const redraw = redrawer(list, ({files, next, error}) => {
    if (error) return h('p.error', {role: 'alert'}, error);
    if (!files.length) return h('p.empty', 'No such file is archived.');
    return [
      table(
          headings, files.map(file => fileCells(job, file, resend.choose)),
          files.map(file => file.entry)),
      next > 0 && h('p', link({...place, skip: next}, 'Next page')),
    ];
  });
  const search = searchForm(
      place, field(place, 'Name', 'text', 'Any part of it', '.wide'),
      targets.length > 0 && choice(place, 'Target', 'target', targets, 'any'),
      field(place, 'Lane', 'lane', 'any'), field(place, 'Since', 'since', '2h, 7d, date'),
      field(place, 'Until', 'until', 'now'));
  return {
    node: [card('Send again', pending, resend.node), card('Archived files', totals, search, list)],
    async load() {
      if (chosen) resend.show(Object.fromEntries(new URLSearchParams(chosen)));
    },
    async update({archive, resends, versions}) {
      if (archive) redrawTotals(archive);
      redrawPending({job, resends, versions});
      redraw(await getFiles('archive', {...place, skip}).catch(error => ({error: error.message})));
    },
  };
}
