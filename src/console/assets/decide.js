// Decisions, each in a dialog of its own, with a name and a reason. An answer that comes after its
// dialog was closed stays on the page until it is dismissed, and touches nothing else.

import {impatiently, post, session, Silence} from './api.js';
import {button, byId, fill, h, toast} from './dom.js';
import {keyed} from './redraw.js';

const UNKNOWN = 'It may have been recorded even so. The same decision is never carried out twice.';

function tellLate(decision, mood, words) {
  const dismiss = button('.small', 'Dismiss', () => note.remove());
  const note = h(`div.banner.${mood}.row.spread`, `${decision.title}: ${words}`, dismiss);
  byId('outcomes').append(note);
}

async function send(decision, form) {
  const user = form.elements.user.value.trim();
  const reason = form.elements.reason.value.trim();
  const parameters = {...decision.parameters, ...decision.chosen?.(), user, reason};
  localStorage.setItem('user', user);
  const answer = await post('decide', parameters, decision.body?.());
  return answer.note ?? 'Recorded. The next run acts on it.';
}

async function submit(decision, dialog, problem) {
  const form = dialog.firstChild;
  if (form.ariaBusy) return;
  form.ariaBusy = true;
  fill(problem);
  try {
    const words = await impatiently(
        send(decision, form), () => fill(problem, `The server has not answered yet. ${UNKNOWN}`));
    if (dialog.open) {
      dialog.close();
      toast(words);
      decision.done?.();
    } else {
      tellLate(decision, 'clear', words);
    }
  } catch (error) {
    const words = error instanceof Silence ? `No answer came. ${UNKNOWN}` : error.message;
    dialog.open ? fill(problem, words) : tellLate(decision, 'attention', words);
  }
  form.ariaBusy = null;
  dispatchEvent(new Event('decided'));
}

function ask(offer) {
  const decision = {...offer, ...offer.more?.()};
  const user = h('input', {name: 'user', autocomplete: 'name', maxLength: 100, required: true});
  const reason = h('input', {name: 'reason', autocomplete: 'off', maxLength: 1000, required: true});
  const problem = h('p.error', {role: 'alert'});
  const consent = decision.consent &&
      h('label.check', h('input', {type: 'checkbox', required: true}), decision.consent);
  const form =
      h('form', h('h2', decision.title), h('p', decision.effect),
        decision.warning && h('p.banner.attention', decision.warning), consent, decision.extra,
        h('label', 'Your name', user), h('label', 'Reason, for the audit log', reason), problem,
        h('div.row.end', button('', 'Close', () => dialog.close()),
          h(decision.risky || decision.warning ? 'button.danger' : 'button.primary',
            decision.label)));
  const dialog = h('dialog', {ariaLabel: decision.title, onclose: () => dialog.remove()}, form);
  form.onsubmit = event => {
    event.preventDefault();
    submit(decision, dialog, problem);
  };
  user.value = localStorage.getItem('user') ?? '';
  document.body.append(dialog);
  dialog.showModal();
  if (!decision.extra && !consent && user.value) reason.focus();
}

// A button for {label, title, effect, parameters}, and nothing for a read-only login. It may have:
//   warning, risky   why it does not fit the case; that it cannot be undone
//   consent          words that have to be ticked
//   done()           called if the answer finds its dialog open
//   more()           called for each dialog, gives {extra, chosen(), body()}: more of the form,
//                    its parameters, and an upload
//   key              for one that changes its label, and is to keep the focus
export function decisionButton(classes, decision) {
  return session.operator &&
      keyed(button(classes, decision.label, () => ask(decision)), decision.key ?? decision.label);
}
