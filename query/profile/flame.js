/* Search and zoom, for each flame graph of the document that has none yet. */
document.querySelectorAll('svg.hst-flame:not(.ready)').forEach(function (svg) {
  'use strict';
  const SVG = 'http://www.w3.org/2000/svg', HTML = 'http://www.w3.org/1999/xhtml';
  const HINT = 'Each frame lies below its caller. Click one to zoom.';
  const SLACK = 2e-6; /* Places are rounded. */
  const isAlone = svg === document.documentElement;
  const head = svg.querySelector('.head'), status = svg.querySelector('.status');
  const field = svg.querySelector('.frames');
  svg.classList.add('ready');

  const byElement = new Map(), open = [];
  const frames = Array.from(field.children, function (element) {
    const [tip, rect, label] = element.children;
    const [name, figures] = tip.textContent.split('\n');
    const [left, top, width] = ['x', 'y', 'width'].map(key => parseFloat(rect.getAttribute(key)));
    while (open.length && open[open.length - 1].top >= top) open.pop();
    const frame = {element, rect, label, name, figures, left, top, width, caller: open[open.length - 1]};
    open.push(frame);
    byElement.set(element, frame);
    return frame;
  });
  let focus = frames[0];

  function add(parent, space, tag, attributes) {
    const element = parent.appendChild(document.createElementNS(space, tag));
    for (const key in attributes) element.setAttribute(key, attributes[key]);
    return element;
  }
  const box = add(head, SVG, 'foreignObject', {width: '100%', height: 38});
  const controls = add(box, HTML, 'div', {class: 'controls'});
  const matched = add(controls, HTML, 'output', {});
  const input = add(controls, HTML, 'input',
    {type: 'search', placeholder: 'Search: text or a pattern', 'aria-label': 'Search'});
  const reset = add(controls, HTML, 'button', {type: 'button'});
  reset.textContent = 'Reset zoom';

  const ruler = add(field, SVG, 'text', {});
  ruler.textContent = '0123456789';
  const letterWidth = ruler.getComputedTextLength() / 10 || 7;
  ruler.remove();

  function cut(name, room) {
    let used = 0, kept = '';
    for (const letter of name) {
      used += letter.codePointAt(0) >= 0x1100 ? 2 : 1;
      if (used > room) return room < 3 ? '' : kept + '…';
      if (used < room) kept += letter;
    }
    return name;
  }

  function draw() {
    const pixels = svg.getBoundingClientRect().width * 0.98 / 100;
    const above = new Set();
    for (let frame = focus.caller; frame; frame = frame.caller) above.add(frame);
    for (const frame of frames) {
      frame.inView = frame === focus || Boolean(frame.caller && frame.caller.inView);
      const isAbove = above.has(frame);
      const left = isAbove ? 0 : Math.max(frame.left - focus.left - SLACK, 0) / focus.width * 100;
      const width = isAbove ? 100 : frame.width / focus.width * 100;
      const isShown = (isAbove || frame.inView) && width * pixels >= 0.1;
      frame.element.classList.toggle('hidden', !isShown);
      if (!isShown) continue;
      frame.element.classList.toggle('above', isAbove);
      frame.element.classList.toggle('thin', width * pixels < 2);
      frame.rect.setAttribute('x', left + '%');
      frame.rect.setAttribute('width', width + '%');
      frame.label.setAttribute('x', left + '%');
      frame.label.textContent = cut(frame.name, Math.floor((width * pixels - 6) / letterWidth));
    }
    reset.style.display = focus === frames[0] ? 'none' : '';
  }

  /* A name such as `operator()` is full of a pattern's signs, so the very text matches too. */
  function matcher(text) {
    let pattern = null;
    try { pattern = new RegExp(text, 'i'); } catch (error) { /* It is only text. */ }
    const lower = text.toLowerCase();
    return name => name.toLowerCase().includes(lower) || Boolean(pattern && pattern.test(name));
  }

  function search() {
    const matches = matcher(input.value);
    let width = 0;
    for (const frame of frames) {
      const isMatch = Boolean(input.value && frame.caller) && matches(frame.name);
      const isCounted = Boolean(frame.caller && frame.caller.isCounted);
      if (isMatch && !isCounted) width += frame.width;
      frame.isCounted = isMatch || isCounted;
      frame.element.classList.toggle('match', isMatch);
    }
    matched.textContent = !input.value ? '' : width ? width.toFixed(2) + '% match' : 'No match';
  }

  function zoom(frame) {
    focus = frame;
    draw();
  }

  function tell(event) {
    const frame = event && byElement.get(event.target.parentNode);
    const room = svg.getBoundingClientRect().width / 7 - (frame ? frame.figures.length : 0);
    status.textContent = frame ? cut(frame.name, Math.max(room, 20)) + '   ' + frame.figures : HINT;
  }

  field.addEventListener('click', event => zoom(byElement.get(event.target.parentNode) || focus));
  field.addEventListener('mouseover', tell);
  field.addEventListener('mouseleave', () => tell(null));
  reset.addEventListener('click', () => zoom(frames[0]));
  input.addEventListener('input', search);
  window.addEventListener('resize', draw);
  (isAlone ? window : svg).addEventListener('keydown', function (event) {
    if (event.key === 'Escape') {
      input.value = '';
      search();
      zoom(frames[0]);
    } else if (event.target !== input &&
               (event.key === '/' || (event.key === 'f' && (event.ctrlKey || event.metaKey)))) {
      event.preventDefault();
      input.focus();
    }
  });
  if (isAlone) {
    window.addEventListener('scroll',
      () => head.setAttribute('transform', 'translate(0 ' + window.scrollY + ')'));
  }
  tell(null);
  draw();
});
