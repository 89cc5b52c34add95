"""CEL expressions whose estimated cost a real API server confirms: every operator, macro and function."""

import re

from aggregator.schema.keywords import X_EMBEDDED_RESOURCE, X_INT_OR_STRING, X_PRESERVE_UNKNOWN_FIELDS
from tests.builders.schemas import INTEGER, STRING, build_array, build_map, build_object


def build_self_schema(*, bounded):
    """Return the schema of `self` for `EXPRESSIONS`. Bounds are distinct, so using the wrong one changes the cost."""

    def apply_bounds(schema, **bounds):
        return schema | bounds if bounded else schema

    def build_bounded_string(length):
        return apply_bounds(STRING, maxLength=length)

    entry = build_object(
        name=build_bounded_string(11), port=INTEGER, tags=apply_bounds(build_array(build_bounded_string(6)), maxItems=3)
    )
    return build_object(
        s=build_bounded_string(37),
        t=build_bounded_string(13),
        i=INTEGER,
        n={"type": "number"},
        ok={"type": "boolean"},
        choice=STRING | {"enum": ["a", "très très long", "bc"]},
        raw=build_bounded_string(53) | {"format": "byte"},
        day=STRING | {"format": "date"},
        time=STRING | {"format": "date-time"},
        wait=STRING | {"format": "duration"},
        either=apply_bounds({X_INT_OR_STRING: True}, maxLength=19),
        names=apply_bounds(build_array(build_bounded_string(23)), maxItems=7),
        numbers=apply_bounds(build_array(INTEGER), maxItems=17),
        flags=apply_bounds(build_array({"type": "boolean"}), maxItems=2),
        times=apply_bounds(build_array(STRING | {"format": "date-time"}), maxItems=4),
        grid=apply_bounds(build_array(apply_bounds(build_array(INTEGER), maxItems=6)), maxItems=8),
        labels=apply_bounds(build_map(build_bounded_string(29)), maxProperties=5),
        entries=apply_bounds(build_array(entry | {"required": ["name", "port"]}), maxItems=9),
        keyed=apply_bounds(build_map(entry | {"required": ["tags"]}), maxProperties=10),
        one=entry,
        inner=build_object(labels=apply_bounds(build_map(build_bounded_string(47)), maxProperties=12)),
        pod={"type": "object", X_EMBEDDED_RESOURCE: True, X_PRESERVE_UNKNOWN_FIELDS: True},
        namespace=build_bounded_string(31),
        **{"with-dash": build_bounded_string(41)},
    )


EXPRESSIONS = r"""
self.ok
!self.ok || self.ok && true
self.i == 1
self.i + 1 == 2 * -self.i % 3 / 4 - 5
self.n > 1.0 && self.i <= 2 && 1 < 2.0
self.s == self.t
self.s != 'abcdefghijklmnopqrstuvwxyz'
self.s == ''
self.s < self.t && self.s >= self.t
self.s + self.t + 'x' == self.s + self.s
self.choice + self.choice == self.s
self.raw + b'ab' > self.raw
self.day < self.time && self.day == self.time
self.time + self.wait > timestamp('2020-01-01T00:00:00Z') && self.wait != duration('1s')
self.time.getFullYear() > self.time.getHours('UTC')
self.either == self.s
self.either + self.either == self.s
self.either + 'a' == self.s
self.either + 1 > 2
self.either < self.either && self.either < 'abcdefghijklm' && self.either < 3
type(self.either) == string ? self.either.matches('^[0-9]+%$') : self.either > 0
type(self.either) == int
self.one == oldSelf.one
self == oldSelf
self.names == oldSelf.names && self.labels != oldSelf.labels
self.names + self.names == ['a']
self.with__dash__dash == self.s
self.__namespace__ == self.s
self.namespace == self.s
self.namespace.contains('a')
self.pod.metadata.name == self.s && self.pod.kind.contains('a')
has(self.s) && has(self.one.name) && has(self.labels.a)
self.labels.a == self.s
self.labels['a'] == self.s
self.names[0] == self.s && self.entries[1].tags[2] == self.s
self.s in self.names && self.s in self.labels
self.s in ['a', 'b', 'c'] && self.s in {'a': 1}
['abcdefghijklm', 'b'][0] == self.s && {'a': self.t}['a'] == self.s
(self.ok ? self.s : self.t) == self.s
(self.ok ? ['abcdefghijklm'] : ['b', 'c']).all(x, x.contains(self.t))
size(self.s) < self.names.size()
dyn(self.s) == self.t && dyn(self.one).name == self.s
self.s in dyn(self.names)
dyn(self.names).all(x, x == self.s)
int(self.s) == 1 && double(self.s) == 1.0 && uint(self.i) == 1u && bool(self.s)
string(self.i) == self.s
string(self.s) == self.t
string(self.raw) == self.s
string(self.either) == self.s
bytes(self.s) == self.raw
'a' + string(self.i) == self.s
self.s.startsWith(self.t) && self.s.endsWith('abcdefghijklm')
self.s.contains(self.t)
self.s.contains('abc')
self.s.matches('^[a-z]([-a-z0-9]*)?$')
self.s.matches(self.t)
matches(self.s, '^[a-z]+$')
self.s.find('[0-9]+') == self.t
self.s.findAll('[0-9]+').all(x, x == 'a') && self.s.findAll('a', 2).size() > 0
self.s.charAt(1) == self.t
self.s.indexOf('a') < self.s.lastIndexOf('b', 3)
self.s.lowerAscii() == self.s.upperAscii().trim()
self.s.substring(1, 2) == self.s.substring(1)
self.s.replace('ab', 'c').contains('a')
self.s.replace('ab', 'cde').contains('a')
self.s.replace('', 'cd', 2).contains('a')
self.s.replace(self.t, 'cd').contains('a')
self.s.replace('aaa'.replace('a', 'bb'), 'abcdefghijk').contains('a')
self.s.split(',').all(x, x == 'a')
self.s.split(',', 3).all(x, x == 'a')
self.s.split(',', 3).all(x, x.contains('a'))
self.s.split(',')[0].contains('a')
self.names.join() == self.s
self.names.join(', ').contains('a')
['a', 'b'].join(',') == self.s
'%s and then also %d'.format([self.s, self.i]) == self.t
strings.quote(self.s).contains('a')
self.names.isSorted() && self.numbers.isSorted()
self.numbers.sum() > self.numbers.min() + self.numbers.max()
self.names.min() == self.s
self.times.max() > self.time
self.names.indexOf('a') < self.numbers.lastIndexOf(1)
[1, 2, 3].sum() == 6
sets.contains(self.names, ['a', 'b']) && sets.intersects(self.numbers, [1])
sets.equivalent(self.names, ['a', 'b', 'c'])
self.flags.all(x, x)
self.names.all(x, x == 'a')
self.names.exists(x, x.startsWith('a'))
self.numbers.exists_one(x, x > 1)
self.numbers.map(x, x * 2).size() > 0
self.numbers.map(x, x > 1, x * 2).all(y, y > 1)
self.names.map(x, x + 'a').all(y, y.contains('a'))
self.names.filter(x, x != '').all(y, y.contains('a'))
self.entries.map(x, x.name).exists(y, y == self.s)
self.entries.filter(x, x.port > 1).all(y, y.name.contains('a'))
self.entries.filter(x, x.port > 1)[0].name == self.s
self.labels.all(k, k.matches('^[a-z]+$') && self.labels[k].contains('a'))
self.keyed.all(k, self.keyed[k].tags.size() > 0)
self.grid.all(row, row.all(x, x > 0))
self.entries.all(a, self.entries.exists_one(b, a.name == b.name))
self.entries.all(x, x.tags.all(tag, tag != 'a'))
self.entries.all(x, x.tags.all(tag, tag != x.name))
self.entries.all(x, x.name.contains(x.tags[0]))
['a', 'abcdefghijklm'].all(x, x.contains(self.t))
{'abcdefghijklm': 1}.all(k, k.contains(self.t))
self.names.all(i, v, i < 3 && v.contains('a'))
self.labels.all(k, v, k.contains('a') && v.contains('a'))
self.inner.labels.all(k, v, k.contains('a') && v.contains('a'))
self.labels.exists(k, v, v == self.s)
self.numbers.existsOne(i, v, i == v) && self.numbers.exists_one(i, v, v > 1)
self.names.transformList(i, v, v + 'a').all(x, x.contains('a'))
self.numbers.transformList(i, v, i > 0, v).size() > 0
self.labels.transformMap(k, v, v + 'a').size() > 0
self.labels.transformMap(k, v, k != 'a', v).all(k, k == 'a')
self.labels.transformMapEntry(k, v, {v: k}).size() > 0
self.labels.transformMapEntry(k, v, k != 'a', {v: k}).size() > 0
self.?s.orValue('') == self.t
self.?one.name.hasValue() && self.?one.?port.value() == 1
self.?i == optional.of(1) && self.?s != optional.ofNonZeroValue('a')
self.labels[?'a'].or(self.names[?0]).hasValue()
self.?names[0].hasValue()
self.?s.optMap(x, x == self.t).orValue(true)
self.?s.optFlatMap(x, x == 'a' ? optional.of(1) : optional.none()).hasValue()
[?self.?s, 'a'].size() > {?'a': self.?i}.size()
self.names.first().hasValue() && self.names.last().hasValue()
optional.unwrap([self.?s]).size() == [self.?t].unwrapOpt().size()
isURL(self.s) && url(self.s).getHost() == self.t
url(self.s).getScheme() == 'a' && url(self.s).getPort() == '' && url(self.s).getQuery().size() == 0
url(self.s).getHostname() == 'a' && url(self.s).getEscapedPath() == '/'
url(self.s) == url(self.t)
url(self.s) != url(self.t)
isQuantity(self.s) && quantity(self.s).isLessThan(quantity('1Gi')) && quantity(self.t).isInteger()
quantity(self.s).add(1).sub(quantity('1')).asInteger() > sign(quantity(self.t))
quantity(self.s).compareTo(quantity('1')) == 0 && quantity('1').asApproximateFloat() > 0.5
quantity(self.s) == quantity(self.t)
quantity(self.s) != quantity(self.t)
isIP(self.s) && ip(self.s).family() == 4 && ip.isCanonical(self.t)
ip(self.s).isLoopback() || ip(self.s).isUnspecified() || ip(self.s).isGlobalUnicast()
ip(self.s).isLinkLocalUnicast() || ip(self.s).isLinkLocalMulticast()
ip(self.s) == ip(self.t) && string(ip(self.s)) == self.t
isCIDR(self.s) && cidr(self.s).containsIP(self.t) && cidr(self.s).containsIP(ip('::1'))
cidr(self.s).containsCIDR(self.t) && cidr(self.s).containsCIDR(cidr('::1/8'))
cidr(self.s).masked() == cidr(self.t) && cidr(self.s).ip().family() < cidr(self.s).prefixLength()
!format.dns1123Label().validate(self.s).hasValue()
format.named(self.s).value() == format.uuid()
isSemver(self.s) && isSemver(self.t, true) && semver(self.s).major() > semver(self.t, true).minor()
semver(self.s) == semver('1.0.0') && semver(self.s).isGreaterThan(semver(self.t)) && semver(self.s).patch() > 0
""".strip().splitlines()

# A grammar whose nonterminals are capital letters: Bool, String, List, Map, Dyn and Optional.
_PRODUCTIONS = {
    "B": "self.ok | S == S | S < S | S.contains(S) | S.matches(S) | S in L | S in M | L == L | (B && B) | (B ? B : B)"
    " | L.all(x, B) | L.exists(j, x, B) | M.all(x, B) | M.all(x, z, B) | self.entries.all(e, B)"
    " | self.keyed.all(k, e, B) | sets.contains(L, L) | L.isSorted() | D == D | D < S | S in D | D.all(x, B)"
    " | D.indexOf(S) > 0 | bytes(S) == bytes(D) | O == O",
    "S": "self.s | 'abc' | x | e.name | (S + S) | L[0] | M['a'] | M.a | S.trim() | S.replace(S, S) | L.join(S)"
    " | (B ? S : S) | string(D) | O.orValue(S) | strings.quote(S) | S.find('a+') | L.min() | D.join()",
    "L": "self.names | e.tags | self.one.tags | (L + L) | L.filter(x, B) | L.map(x, S) | M.map(x, S) | S.split(S)"
    " | (B ? L : L) | L.transformList(j, x, S) | self.entries.map(e, S) | [S]",
    "M": "self.labels | self.inner.labels | {S: S} | M.transformMap(x, z, S) | (B ? M : M)",
    "D": "self.either | dyn(S) | dyn(L) | (D + D) | D[0] | D.a",
    "O": "self.?s | O.optMap(x, S) | L[?0] | optional.of(S) | O.optFlatMap(x, O)",
}
_NONTERMINAL_PATTERN = re.compile(rf"\b[{''.join(_PRODUCTIONS)}]\b")


def generate_expression(random):
    """Return a random rule for `build_self_schema` that nests functions and macros. Outer macros bind `x` and `e`."""
    return f"self.names.all(x, self.entries.exists(e, {_expand_nonterminal(random, 'B', 3)}))"


def _expand_nonterminal(random, nonterminal, depth):
    productions = [
        production
        for production in _PRODUCTIONS[nonterminal].split(" | ")
        if depth > 0 or not _NONTERMINAL_PATTERN.search(production)
    ]
    return _NONTERMINAL_PATTERN.sub(
        lambda match: _expand_nonterminal(random, match[0], depth - random.randint(1, 2)), random.choice(productions)
    )
