// Kubernetes' quantities, as far as a bar needs them.

const DECIMAL = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/** @param {string} quantity In its canonical form. */
export function toNumber(quantity) {
  const [, digits, suffix = ""] = /^(.*\d)([a-zA-Z]*)$/.exec(quantity) ?? [];
  const scale = BINARY.includes(suffix) ? 1024 ** BINARY.indexOf(suffix) : 1000 ** (DECIMAL.indexOf(suffix) - 3);
  return Number(digits) * scale;
}

/** Rounds bytes to a binary unit, and spells out the rest. @param {string} resource @param {string} quantity */
export function readable(resource, quantity) {
  const number = toNumber(quantity);
  const isBytes = /(^|[./-])(memory|storage|bytes)$|hugepages-/.test(resource) && !resource.startsWith("count/");
  if (!isBytes) return number.toLocaleString("en", { maximumFractionDigits: 9 });
  const power = Math.min(BINARY.length - 1, Math.floor(Math.log2(Math.max(number, 1)) / 10));
  return `${(number / 1024 ** power).toLocaleString("en", { maximumFractionDigits: 1 })} ${BINARY[power]}B`;
}

/** A limit of zero is full. @param {string} used @param {string} hard */
export function percent(used, hard) {
  const most = toNumber(hard);
  // Without the nudge, 700m of 1 could come to 69.
  return most > 0 ? Math.floor((toNumber(used) / most) * 100 + 1e-9) : 100;
}
