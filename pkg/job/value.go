package job

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v4"

	"ejd/pkg/suggest"
	"ejd/pkg/units"
	"ejd/pkg/yamlfile"
)

const (
	maxName = 200 // bytes in a name or a label, which all go to the registry
	// MaxArgument is a little under the 128 KiB that Linux allows one argument or variable.
	MaxArgument = 127 << 10
)

// A value is a YAML node and the key that it belongs to. Its methods read it as
// one type; where it is not of that type, they record why and return zero.
type value struct {
	p    *parser
	name string
	key  *yaml.Node
	node *yaml.Node // never an alias
}

func (p *parser) value(name string, n *yaml.Node) value {
	return value{p: p, name: name, key: n, node: yamlfile.Resolve(n)}
}

func (v value) fail(format string, args ...any) {
	v.p.fail(v.node, "%s: %s", v.name, fmt.Sprintf(format, args...))
}

// check records err, if there is one.
func (v value) check(err error) {
	if err != nil {
		v.fail("%v", err)
	}
}

// absent reports whether the key is missing, or has nothing after its colon but
// null or ~, which is how programs that write YAML say "not set".
func (v value) absent() bool { return v.node == nil || yamlfile.IsNull(v.node) }

func (v value) is(kind yaml.Kind, expected string) bool {
	switch why := yamlfile.Misread(v.node); {
	case why != "":
		v.fail("%s", why)
	case v.node.Kind != kind:
		v.fail("expected %s", expected)
	default:
		return true
	}
	return false
}

// scalar returns the text that was typed, so 010, no and 1.10 stay as they are.
func (v value) scalar() (string, bool) {
	ok := v.is(yaml.ScalarNode, "one value, not a list or a map; if it is text, put it in quotes")
	return v.node.Value, ok
}

func (v value) text() string {
	text, _ := v.scalar()
	return text
}

// argument reads text that will be passed to a process.
func (v value) argument() string {
	text := v.text()
	if strings.Contains(text, "\x00") {
		v.fail("a command cannot be given a NUL character; remove it")
	}
	if len(text) > MaxArgument {
		v.fail("longer than the %d KiB that Linux can pass to a command; move it to a file", MaxArgument>>10)
	}
	return text
}

// CheckName says what is wrong with the name of a job or a lock.
func CheckName(name string) error {
	switch {
	case len(name) > maxName:
		return fmt.Errorf("a name may have %d bytes at the most", maxName)
	case name == ".", name == "..":
		return errors.New("a name needs more than one or two dots")
	case name == "", strings.ContainsFunc(name, NotInName):
		return errors.New("a name is made of letters, digits, and . _ -")
	}
	return nil
}

// NotInName reports whether CheckName refuses a name that holds r.
func NotInName(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("._-", r)
}

func (v value) identifier() string {
	name, ok := v.scalar()
	if ok {
		v.check(CheckName(name))
	}
	return name
}

func (v value) integer(low, high int) int {
	text, ok := v.scalar()
	n, err := strconv.Atoi(text)
	if ok && (err != nil || n < low || n > high) {
		v.fail("expected a whole number from %d to %d", low, high)
		return 0
	}
	return n
}

func (v value) boolean() bool {
	text, ok := v.scalar()
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		if ok {
			v.fail("expected true or false")
		}
	}
	return false
}

func (v value) duration() time.Duration { return convert(v, units.ParseDuration) }

func (v value) size() int64 { return convert(v, units.ParseSize) }

func convert[T time.Duration | int64](v value, parse func(string) (T, error)) T {
	text, ok := v.scalar()
	if !ok {
		return 0
	}
	// A line indented too far joins the value above it, and may be a command.
	if len(text) > 32 || strings.Count(text, " ") > 2 {
		v.fail("expected one number with a unit")
		return 0
	}
	n, err := parse(text)
	v.check(err)
	return n
}

func (v value) choice(options ...string) string {
	text, ok := v.scalar()
	if ok && !slices.Contains(options, text) {
		v.fail("expected one of %s%s", strings.Join(options, ", "), suggest.Hint(text, options))
	}
	return text
}

// items reads a list. One value counts as a list of one.
func (v value) items(limit int) []value {
	if v.node.Kind == yaml.ScalarNode {
		return []value{v}
	}
	if !v.is(yaml.SequenceNode, "a list, such as [a, b]; if it is text, put it in quotes") {
		return nil
	}
	if len(v.node.Content) > limit {
		v.fail("the list has %d items, and the limit is %d", len(v.node.Content), limit)
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.p.value(v.name, n)
	}
	return items
}

// pairs reads a map, with whatever << merges into it.
func (v value) pairs() []value {
	if !v.is(yaml.MappingNode, "a map, such as {name: value}, with a space after each colon") {
		return nil
	}
	pairs := make([]value, 0, len(v.node.Content)/2)
	var merges []value
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		name, ok := v.p.value("a key of "+v.name, pair[0]).scalar()
		entry := v.p.value(name, pair[1])
		entry.key = pair[0]
		switch {
		case !ok:
		case pair[0].Tag == "!!merge":
			merges = append(merges, entry)
		case lines[name] != 0:
			v.p.fail(entry.key, "this key is already set on line %d; remove one, or put --- between two jobs", lines[name])
		case v.node.Style&yaml.FlowStyle != 0 && entry.absent() && entry.node.Value == "":
			// The second half of {A: x,y} would otherwise become a key.
			v.p.fail(entry.key, `%s: a key has no value; write name: value, with quotes around a value that is empty or holds a comma`, v.name)
		default:
			lines[name] = entry.key.Line
			pairs = append(pairs, entry)
		}
	}
	for _, merge := range merges {
		for _, entry := range merge.merged() {
			if lines[entry.name] == 0 {
				lines[entry.name] = entry.key.Line
				pairs = append(pairs, entry)
			}
		}
	}
	return pairs
}

// fields reads a map whose keys are known, and leaves out those that are not set.
func (v value) fields(known []string) []value {
	return slices.DeleteFunc(v.pairs(), func(entry value) bool {
		if !slices.Contains(known, entry.name) {
			entry.unknown(known)
			return true
		}
		return entry.absent()
	})
}

// merged reads the value of <<: a map, or a list of them in which the first wins.
func (v value) merged() []value {
	if v.node.Kind != yaml.SequenceNode {
		return v.pairs()
	}
	var pairs []value
	for _, item := range v.items(MaxFileSize) {
		pairs = append(pairs, item.pairs()...)
	}
	return pairs
}

// table reads a map whose keys the user chooses. It returns nil for an empty one.
func (v value) table(checkKey func(string) error, read func(value) string) map[string]string {
	var table map[string]string
	for _, entry := range v.pairs() {
		if err := checkKey(entry.name); err != nil {
			v.p.fail(entry.key, "%s: %v", v.name, err)
			continue
		}
		if table == nil {
			table = map[string]string{}
		}
		key := entry.name
		entry.name = v.name + "." + key
		table[key] = read(entry)
	}
	return table
}
