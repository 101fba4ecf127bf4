package config

import (
	"fmt"
	"io"
	"iter"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"ejd/pkg/notify"
	"ejd/pkg/suggest"
	"ejd/pkg/yamlfile"
)

const maxFileSize = 1 << 20

const strayKey = "unknown key; put a space after a key's colon, and quotes around a value that holds a colon or a comma"

// document is what a configuration file says, as typed, and where it says it.
type document struct {
	file      string
	settings  []setting
	places    map[string]string // by key: the value's file:line:column
	labels    map[string]string
	notifiers map[string]notify.Config
	values    map[string]any // nested by section, as viper takes them
	errs      []error
}

func readFile(file string) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than a configuration file may be (1 MiB)", file)
	}
	return yamlfile.Text(data)
}

func parseDocument(file string, text []byte, settings []setting) *document {
	d := &document{
		file: file, settings: settings,
		places: map[string]string{}, labels: map[string]string{}, notifiers: map[string]notify.Config{},
	}
	for root, err := range yamlfile.Documents(text) {
		switch {
		case err != nil:
			d.errs = append(d.errs, fmt.Errorf("%s:%w", file, err))
		case d.values != nil:
			d.fail(root, "a second document begins here; remove the --- above it")
			return d
		default:
			d.values = d.section("", root)
		}
	}
	return d
}

func (d *document) place(n *yaml.Node) string {
	return fmt.Sprintf("%s:%d:%d", d.file, n.Line, n.Column)
}

func (d *document) fail(at *yaml.Node, format string, args ...any) {
	d.errs = append(d.errs, fmt.Errorf("%s: %s", d.place(at), fmt.Sprintf(format, args...)))
}

// section reads the mapping of the keys that begin with prefix.
func (d *document) section(prefix string, n *yaml.Node) map[string]any {
	values := map[string]any{}
	known := d.keysUnder(prefix)
	for name, value := range d.pairs(strings.TrimSuffix(prefix, "."), n) {
		key := prefix + name.Value
		i := slices.IndexFunc(d.settings, func(s setting) bool { return s.key == key })
		switch {
		case !slices.Contains(known, name.Value):
			d.unknownKey(n, name, value, known)
		case key == "labels":
			d.readLabels(value)
		case key == "notifiers":
			d.readNotifiers(value)
		case i < 0:
			values[name.Value] = d.section(key+".", value)
		default:
			var text string
			if d.settings[i].list {
				text = strings.Join(d.texts(key, value), ",")
			} else {
				text = d.text(key, value)
			}
			if text != "" { // an empty value leaves the default
				values[name.Value], d.places[key] = text, d.place(value)
			}
		}
	}
	return values
}

func (d *document) keysUnder(prefix string) []string {
	var names []string
	if prefix == "" {
		names = []string{"labels", "notifiers"}
	}
	for _, s := range d.settings {
		if rest, found := strings.CutPrefix(s.key, prefix); found {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

// unknownKey quotes no key that may be part of a credential, as those of {password:a,b} are.
func (d *document) unknownKey(mapping, name, value *yaml.Node, known []string) {
	inBraces := yamlfile.Resolve(mapping).Style&yaml.FlowStyle != 0
	if mayBeValue(name.Value) || inBraces && yamlfile.IsNull(value) {
		d.fail(name, strayKey)
	} else {
		d.fail(name, "unknown key %q; %s", name.Value, d.advice(name.Value, known))
	}
}

func mayBeValue(key string) bool { return strings.ContainsAny(key, ":=/@") }

// advice knows a key that is in the wrong section, or written flat, from one that is misspelled.
func (d *document) advice(name string, known []string) string {
	for _, s := range d.settings {
		dot := strings.LastIndex(s.key, ".")
		last := s.key[dot+1:]
		if name != last && name != s.key && name != s.flag && name != strings.ReplaceAll(s.key, ".", "_") {
			continue
		}
		if dot >= 0 {
			return fmt.Sprintf("did you mean %q, indented under %q?", last, s.key[:dot])
		}
		if name == last {
			return "it belongs at the top level, with no indentation"
		}
	}
	if near, ok := suggest.Closest(name, known); ok {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return "the keys here are " + strings.Join(known, ", ")
}

func (d *document) readLabels(n *yaml.Node) {
	for name, value := range d.pairs("labels", n) {
		if err := checkLabel(name.Value); err != nil {
			d.fail(name, "labels: %v", err)
		} else if yamlfile.IsNull(value) { // as YAML reads {zone:a} and {zone=a}
			d.fail(name, "labels: %q has no value; write it like {zone: a}, with a space after the colon", name.Value)
		}
		d.labels[name.Value] = d.text("labels."+name.Value, value)
	}
}

func (d *document) readNotifiers(n *yaml.Node) {
	for name, value := range d.pairs("notifiers", n) {
		key, before := "notifiers."+name.Value, len(d.errs)
		if yamlfile.IsNull(value) && mayBeValue(name.Value) {
			d.fail(name, "notifiers: %s", strayKey)
			continue
		}
		if !slices.Equal(split(name.Value), []string{name.Value}) {
			d.fail(name, "notifiers: %q is not a name; use no space or comma", name.Value)
		}
		var notifier notify.Config
		d.fill(key, value, reflect.ValueOf(&notifier).Elem())
		if err := notifier.Validate(); err != nil && len(d.errs) == before {
			d.fail(name, "%s: %v", key, err)
		}
		d.notifiers[name.Value] = notifier
	}
}

// fill decodes a part of a notifier. Unlike the library's decoding, it suggests
// keys, and quotes no value in an error: these are credentials.
func (d *document) fill(key string, n *yaml.Node, into reflect.Value) {
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.fill(key, n, into.Elem())
	case reflect.Slice:
		into.Set(reflect.ValueOf(d.texts(key, n)))
	case reflect.Struct:
		fields := map[string]reflect.Value{}
		for field, value := range into.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
			fields[name] = value
		}
		for name, value := range d.pairs(key, n) {
			if field, found := fields[name.Value]; found {
				d.fill(key+"."+name.Value, value, field)
			} else {
				d.unknownKey(n, name, value, slices.Sorted(maps.Keys(fields)))
			}
		}
	default:
		into.SetString(d.text(key, n))
	}
}

// pairs yields the keys and values of a mapping, each key once.
func (d *document) pairs(key string, n *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(name, value *yaml.Node) bool) {
		n := yamlfile.Resolve(n)
		switch {
		case yamlfile.IsNull(n):
			return
		case n.Kind != yaml.MappingNode && key == "":
			d.fail(n, "the configuration must be lines of `key: value`, with a plain space after the colon")
			return
		case n.Kind != yaml.MappingNode:
			d.fail(n, "%s takes keys and values, like {key: value}", key)
			return
		}
		lines := map[string]int{}
		for pair := range slices.Chunk(n.Content, 2) {
			name := yamlfile.Resolve(pair[0])
			if first, twice := lines[name.Value]; twice {
				d.fail(name, "%q is also set on line %d; keep one of them", name.Value, first)
				continue
			}
			lines[name.Value] = name.Line
			if !yield(name, pair[1]) {
				return
			}
		}
	}
}

// text is a single value as it was typed.
func (d *document) text(key string, n *yaml.Node) string {
	switch n = yamlfile.Resolve(n); {
	case n.Kind != yaml.ScalarNode:
		d.fail(n, "%s takes a single value; if this is one, put it in quotes", key)
	case yamlfile.Misread(n) != "":
		d.fail(n, "%s: %s", key, yamlfile.Misread(n))
	case !yamlfile.IsNull(n):
		return n.Value
	}
	return ""
}

// texts is a list of values, or a single one.
func (d *document) texts(key string, n *yaml.Node) []string {
	if n = yamlfile.Resolve(n); yamlfile.IsNull(n) {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		return []string{d.text(key, n)}
	}
	list := make([]string, len(n.Content))
	for i, item := range n.Content {
		list[i] = d.text("each item of "+key, item)
	}
	return list
}
