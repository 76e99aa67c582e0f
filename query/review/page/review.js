/* Sorts and filters the tables, and opens long names. */
(function () {
  'use strict';
  const ROWS_AT_FIRST = 15; /* As in review.css. */
  const collator = new Intl.Collator('en', {numeric: true});
  document.documentElement.classList.add('scripted');

  function add(parent, tag, properties) {
    return parent.appendChild(Object.assign(document.createElement(tag), properties));
  }

  /* Times and ids have more digits than a double. A missing value is null. */
  function keyOf(cell) {
    const exact = cell.dataset.v;
    if (exact === undefined) return cell.firstElementChild ? cell.textContent : null;
    return /^-?\d{16,}$/.test(exact) ? BigInt(exact) : Number(exact);
  }

  function compare(a, b) {
    return typeof a === 'string' ? collator.compare(a, b) : (a > b) - (a < b);
  }

  function enliven(box) {
    const body = box.querySelector('tbody'), headings = Array.from(box.querySelectorAll('th'));
    const original = Array.from(body.rows);
    let rows = original, input = null, count = null, more = null;

    function show() {
      const wanted = input ? input.value.trim().toLowerCase() : '';
      const shown = rows.filter(row => !wanted || Array.from(row.querySelectorAll('span, div'))
        .some(text => text.textContent.toLowerCase().includes(wanted)));
      const fragment = document.createDocumentFragment();
      body.textContent = '';
      shown.forEach(row => fragment.appendChild(row));
      body.appendChild(fragment);
      tell(shown.length);
    }

    function tell(matching) {
      if (!count) return;
      const isBrief = box.classList.contains('brief'), isLong = matching > ROWS_AT_FIRST;
      const number = value => value.toLocaleString('en');
      count.textContent = (isBrief && isLong ? ROWS_AT_FIRST + ' of ' : '') + number(matching) +
        (matching < rows.length ? ' matching' : '') + (matching === 1 ? ' row' : ' rows');
      more.textContent = isBrief ? 'Show all' : 'Show fewer';
      more.hidden = !isLong;
    }

    /* Numbers start with the largest. Missing values come last either way. */
    function sort(heading, column) {
      const was = heading.getAttribute('aria-sort');
      const isDescending = was ? was === 'ascending' : heading.classList.contains('n');
      headings.forEach(other => other.removeAttribute('aria-sort'));
      heading.setAttribute('aria-sort', isDescending ? 'descending' : 'ascending');
      rows = original.map(row => [keyOf(row.cells[column]), row])
        .sort(([a], [b]) => a === null || b === null ? (a === null) - (b === null)
          : isDescending ? compare(b, a) : compare(a, b))
        .map(pair => pair[1]);
      show();
    }

    headings.forEach(function (heading, column) {
      const textContent = heading.textContent;
      heading.textContent = '';
      add(heading, 'button', {type: 'button', textContent});
      heading.addEventListener('click', () => sort(heading, column));
    });
    if (!box.classList.contains('brief')) return;
    const tools = add(box, 'div', {className: 'tools'});
    box.prepend(tools);
    input = add(tools, 'input', {type: 'search', placeholder: 'Filter', ariaLabel: 'Filter', oninput: show});
    count = add(tools, 'output', {});
    more = add(tools, 'button', {type: 'button'});
    more.addEventListener('click', function () {
      box.classList.toggle('brief');
      tell(body.rows.length);
    });
    tell(rows.length);
  }

  document.querySelectorAll('.table').forEach(enliven);
  document.addEventListener('mouseover', function ({target}) {
    if (target.classList.contains('long') && target.scrollHeight > target.clientHeight + 2) {
      target.title = 'Click for the whole text';
      target.style.cursor = 'pointer';
    }
  });
  document.addEventListener('click', function ({target}) {
    if (target.classList.contains('long') && !String(getSelection())) target.classList.toggle('whole');
  });
})();
