//! What expressions evaluate to, and which ones are refused.

use super::{assert_one, refusals, sample, validate, with_rule};

/// The lines of a table, without their indentation.
fn lines(table: &str) -> impl Iterator<Item = &str> {
    table.lines().map(str::trim).filter(|line| !line.is_empty())
}

/// Lines of the form `expression => expected`.
pub fn cases(table: &str) -> impl Iterator<Item = (&str, &str)> {
    lines(table).map(|line| line.split_once(" => ").expect("a case has two parts"))
}

/// Each rule must hold, and its opposite must fail.
fn assert_hold(table: &str) {
    let (schema, value) = sample();
    for rule in lines(table) {
        let run = |rule: &str| validate(with_rule(schema.clone(), rule), value.clone(), None).0;
        assert_eq!(run(rule), [""; 0], "{rule}");
        assert_one(run(&format!("!({rule})")), "failed rule", rule);
    }
}

#[test]
fn values_have_the_types_of_their_schemas() {
    assert_hold(
        "type(self.d) == double && self.i > self.d && self.i >= 7u && dyn(self.i) == 7.0
        type(self.share) == string && self.count + 1 == 4 && self.share != 5
        self.blob == b'hi' && self.wait == duration('74h')
        self.time - self.day == duration('239h2m3.5s')
        !has(self.absent) && !has(self.none) && has(self.m.a) && !has(self.m.b)
        self.a__dash__b__dot__c__slash__d__underscores__e == 1
        self.__namespace__ == 'ns' && self.namespace == 'ns'
        self.inner.kind == 'K' && self.inner.metadata.name == 'n'
        self.ints != [1, 2, 3] && self.set == ['y', 'x'] && ['y', 'x'] != self.set
        (self.set + ['x', 'z']).size() == 3 && (['x'] + self.set).size() == 3
        self.keyed[0] == self.keyed[1] && self.keyed[0] != self.keyed[2]
        (self.keyed[0] + self.keyed[2]).map(it, it.v) == [1, 3, 4]
        self.m == {'a': 1} && {'a': 1} == self.m && 'a' in self.m",
    );
}

#[test]
fn macros_and_optionals_work() {
    assert_hold(
        "self.absent == 'a' || true
        self.ints.exists(x, 6 / (x - 3) == -3) && self.ints.exists_one(x, x > 2)
        self.ints.map(x, x > 1, x * 2) == [6, 4] && self.ints.filter(x, x < 3) == [1, 2]
        self.m.all(k, v, k == 'a' && v == 1) && self.ints.existsOne(i, v, i > 0 && v == 2)
        self.ints.transformList(i, v, i > 0, i * v) == [1, 4]
        self.ints.transformMap(i, v, v + 1) == {0: 4, 1: 2, 2: 3}
        self.keyed[0].transformMapEntry(i, v, {v.k: i}) == {'a': 0, 'b': 1}
        self.?absent.orValue('x') == 'x' && !self.?o.n.x.hasValue() && !self.ints[?5].hasValue()
        self.?i.optMap(x, x + 1).value() == 8 && self.?o.optFlatMap(x, x.?a) == optional.of(1)
        [?self.?absent, ?self.?s] == [self.s] && {?'a': self.?absent}.size() == 0
        !optional.ofNonZeroValue('').hasValue() && self.ints.last().value() == 2",
    );
}

#[test]
fn strings_count_characters() {
    assert_hold(
        r#"self.u.size() == 7 && self.u.charAt(1) == 'é' && self.u.charAt(7) == ''
        self.u.indexOf('l', 3) == 3 && self.u.lastIndexOf('l', 2) == 2 && self.u.indexOf('z') == -1
        self.u.substring(1, 3) == 'él' && self.u.upperAscii() == 'HéLLO ✓' && ' a\n'.trim() == 'a'
        self.s.replace('l', 'L', 2) == 'heLLo world' && self.words.join('-') == 'b-a-b'
        self.s.split('o', 2) == ['hell', ' world'] && self.u.split('', 3) == ['h', 'é', 'llo ✓']
        self.s.find('o.') == 'o ' && self.s.findAll('l+') == ['ll', 'l']
        !self.u.matches('^\\w+ ') && self.s.matches('^' + self.s + '$')
        strings.quote('a"\n') == '"a\\"\\n"' && string(self.d * 1e6) == '2e+06'
        '%%%.2f %e'.format([1234567.891, 1234.5]) == '%1,234,567.89 1.234500×10⁰³'
        '%x %X %o %b'.format([255, 'hi', 8, -5]) == 'ff 6869 10 -101'
        '%s'.format([[1.5, 'a', null, {'b': 1, 'a': 2}]]) == '[1.500000, "a", null, {"a":2, "b":1}]'"#,
    );
}

#[test]
fn the_libraries_of_kubernetes_work() {
    assert_hold(
        "!self.ints.isSorted() && self.ints.sum() == 6 && self.words.min() == 'a'
        [1.5].filter(x, false).sum() + 1.0 == 1.0 && self.words.lastIndexOf('b') == 2
        sets.equivalent(self.words, ['a', 'b']) && !sets.intersects(self.ints, [9])
        self.time.getHours() == 23 && self.time.getHours('America/New_York') == 18
        self.time.getDayOfWeek() == 6 && self.wait.getHours() == 74
        string(self.time) == '2024-03-10T01:02:03.5+02:00'
        url('HTTPS://[::1]:80/').getHostname() == '::1' && url('/a b').getEscapedPath() == '/a%20b'
        url('/?x=1&x=2&y=%20+').getQuery() == {'x': ['1', '2'], 'y': ['  ']} && !isURL('a/b')
        !isIP('01.2.3.4') && !isIP('::ffff:1.2.3.4') && !ip.isCanonical('2001:DB8::1')
        ip('10.0.0.1').isGlobalUnicast() && ip('ff02::1').isLinkLocalMulticast()
        cidr('10.1.2.3/8').masked() == cidr('10.0.0.0/8') && !cidr('::/0').containsIP('1.2.3.4')
        cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !isCIDR('1.2.3.4/08')
        quantity('1k').sub(1).asInteger() == 999 && !quantity('1000m').isInteger()
        quantity('1Gi').isGreaterThan(quantity('1G')) && quantity('1k') == quantity('1000')
        semver('1.0.0-2').isLessThan(semver('1.0.0-10')) && semver('1.0.0+a') == semver('1.0.0+b')
        !isSemver('v1.0.0') && semver('v01.2', true).minor() == 2
        format.dns1123Label().validate('A').hasValue() && !format.named('x').hasValue()
        !format.dns1123LabelPrefix().validate('a-').hasValue()",
    );
}

pub const FAILING: &str = "
    self.absent == '' => no such key: absent evaluating rule
    self.absent == '' && true => no such key: absent
    self.ints[3] > 0 => index out of bounds: 3
    1 / (self.i - 7) > 0 => division by zero
    9223372036854775807 + self.i > 0 => integer overflow
    1u - uint(self.i) > 0u => unsigned integer overflow
    self.share < 5 => 'no such overload': call arguments did not match
    int(self.s) > 0 => type conversion error from 'string' to 'int'
    self.u.substring(3, 1) == '' => invalid substring range. start: 3, end: 1
    self.?absent.value() == '' => optional.none() dereference
    self.ints.filter(x, false).min() > 0 => min called on empty list
    self.s.matches('(' + self.s) => error parsing regexp: missing closing )
    self.words.transformMapEntry(i, v, {v: i}).size() > 0 => insert failed: key b already exists
    self.time.getHours('asia/tokyo') > 0 => unknown time zone asia/tokyo
    quantity('500m').asInteger() > 0 => cannot convert value to integer
    timestamp('9999-12-31T23:59:59Z') + self.wait > self.time => timestamp overflow";

#[test]
fn an_error_at_run_time_names_its_cause() {
    let (schema, value) = sample();
    for (rule, cause) in cases(FAILING) {
        assert_one(validate(with_rule(schema.clone(), rule), value.clone(), None).0, cause, rule);
    }
}

pub const REFUSED: &str = "
    self.nope => <input>:1:5: undefined field 'nope'
    has(self.any) => undefined field 'any'
    has(self.inner.metadata.labels) => undefined field 'labels'
    nope(1) => undeclared reference to 'nope'
    self.ints.sort() == [] => undeclared reference to 'sort'
    self.i == self.d => found no matching overload for '_==_' applied to '(int, double)'
    self.s == null => applied to '(string, null)'
    self.words.sum() == '' => found no matching overload for 'sum' applied to 'list(string).()'
    self.i.x => type 'int' does not support field selection
    self.o.all(x, true) => cannot be range of a comprehension
    1 || true => expected type 'bool' but found 'int'
    [1, 'a'] == [] => expected type 'int' but found 'string'
    type(self.share) in [int, string] => expected type 'type(int)' but found 'type(string)'
    self.s.matches('(') => invalid matches argument
    self.wait > duration('1d') => invalid duration argument
    self.time > timestamp('x') => invalid timestamp argument
    self.i > int('x') => program instantiation failed: type conversion error
    '%d'.format(['a']) == '' => decimal clause can only be used on integers, was given string
    '%s'.format([1, 2]) == '' => too many arguments supplied to string.format (expected 1, got 2)
    (true => Syntax error
    self.share => cel expression must evaluate to a bool";

#[test]
fn an_ill_formed_rule_is_refused() {
    for (rule, cause) in cases(REFUSED) {
        assert_one(refusals(with_rule(sample().0, rule)), cause, rule);
    }
}
