package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"ejd/pkg/yamlfile"
)

// setting is one value of a YAML, JSON or properties document, under the dotted
// key that Spring would give it.
type setting struct {
	key, value string
	at         Place
}

type document []setting

const maxDepth = 64

// readDocuments tells the formats apart by their content, since standard input has no name.
func readDocuments(file, text string) ([]document, error) {
	number := 0
	properties := strings.HasSuffix(file, ".properties")
	for line := range strings.Lines(text) {
		number++
		trimmed := strings.TrimLeft(line, blanks)
		if !utf8.ValidString(line) && !strings.HasPrefix(trimmed, "#") {
			return nil, fmt.Errorf("%s:%d: the line is not UTF-8; convert the file with iconv", file, number)
		}
		if key, _, ok := strings.Cut(trimmed, "="); ok && strings.HasPrefix(key, "elasticjob.") && !strings.Contains(key, ":") {
			properties = true
		}
	}
	text = strings.ToValidUTF8(text, "?") // only comments are affected
	if properties {
		return readProperties(file, text)
	}
	if documents, ok := readJSON(file, text); ok {
		return documents, nil
	}
	return readYAML(file, text)
}

// readJSON reads what YAML would refuse: several values in a row, and escaped surrogate pairs.
func readJSON(file, text string) ([]document, bool) {
	r := jsonReader{decoder: json.NewDecoder(strings.NewReader(text)), text: text, at: Place{file, 1}}
	r.decoder.UseNumber()
	for r.decoder.More() {
		if !r.read("", 0) {
			return nil, false
		}
	}
	_, err := r.decoder.Token()
	return r.documents, errors.Is(err, io.EOF)
}

type jsonReader struct {
	decoder   *json.Decoder
	text      string
	counted   int64 // the offset up to which at counts lines
	at        Place
	documents []document
}

// read takes one value. Each object that has no key is a document.
func (r *jsonReader) read(key string, depth int) bool {
	const maxKey = 1 << 10
	token, err := r.decoder.Token()
	if err != nil || depth > maxDepth || len(key) > maxKey {
		return false
	}
	r.at.Line += strings.Count(r.text[r.counted:r.decoder.InputOffset()], "\n")
	r.counted = r.decoder.InputOffset()
	if key == "" && token != json.Delim('[') {
		r.documents = append(r.documents, nil)
	}
	if _, opens := token.(json.Delim); !opens {
		if token != nil {
			last := &r.documents[len(r.documents)-1]
			*last = append(*last, setting{key, fmt.Sprint(token), r.at})
		}
		return true
	}
	for r.decoder.More() {
		inner := key
		if token == json.Delim('{') {
			name, err := r.decoder.Token()
			if err != nil {
				return false
			}
			inner = joinKey(key, fmt.Sprint(name))
		}
		if !r.read(inner, depth+1) {
			return false
		}
	}
	_, err = r.decoder.Token()
	return err == nil
}

func joinKey(outer, name string) string { return strings.TrimPrefix(outer+"."+name, ".") }

func readYAML(file, text string) ([]document, error) {
	var documents []document
	f := flattener{file: file, budget: 1<<20 + 16*len(text)}
	for root, err := range yamlfile.Documents([]byte(text)) {
		if err != nil {
			return nil, fmt.Errorf("%s:%w (the file is not JSON or properties either)", file, err)
		}
		items := []*yaml.Node{root}
		if root.Kind == yaml.SequenceNode {
			items = root.Content // a list of configurations
		}
		for _, item := range items {
			f.settings = nil
			if !f.flatten("", item, item.Line, 0) {
				return nil, fmt.Errorf("%s:%d: the document is too deep, or its aliases expand too far; write the jobs out", file, item.Line)
			}
			documents = append(documents, f.settings)
		}
	}
	return documents, nil
}

type flattener struct {
	file     string
	budget   int // bytes that aliases and long keys may still expand to
	settings document
}

func (f *flattener) flatten(key string, node *yaml.Node, line, depth int) bool {
	if f.budget -= 16 + len(key) + len(node.Value); f.budget < 0 || depth > maxDepth {
		return false
	}
	switch node.Kind {
	case yaml.AliasNode:
		first := len(f.settings)
		ok := f.flatten(key, node.Alias, line, depth+1)
		// Many jobs share an anchor; the alias's line says which one is meant.
		for i := first; i < len(f.settings); i++ {
			f.settings[i].at.Line = line
		}
		return ok
	case yaml.SequenceNode:
		for _, item := range node.Content {
			if !f.flatten(key, item, item.Line, depth+1) {
				return false
			}
		}
	case yaml.MappingNode:
		return f.flattenMapping(key, node, depth)
	default:
		s := setting{key: key, at: Place{f.file, line}}
		if !yamlfile.IsNull(node) {
			s.value = node.Value
		}
		f.settings = append(f.settings, s)
	}
	return true
}

// flattenMapping puts what << merges first, and the first of several last,
// because the later of two settings wins.
func (f *flattener) flattenMapping(key string, node *yaml.Node, depth int) bool {
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Value != "<<" {
			continue
		}
		merged := pair[1:]
		if pair[1].Kind == yaml.SequenceNode {
			merged = pair[1].Content
		}
		for _, source := range slices.Backward(merged) {
			if !f.flatten(key, source, source.Line, depth+1) {
				return false
			}
		}
	}
	for pair := range slices.Chunk(node.Content, 2) {
		name := pair[0].Value
		if name != "<<" && !f.flatten(joinKey(key, name), pair[1], pair[0].Line, depth+1) {
			return false
		}
	}
	return true
}

// readProperties reads java.util.Properties' format, keeping the line numbers
// that the libraries for it drop. Spring's #--- begins another document.
func readProperties(file, text string) ([]document, error) {
	const spaces = " \t\f"
	documents := []document{nil}
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		at := Place{file, i + 1}
		line := strings.TrimLeft(lines[i], spaces)
		if trimmed := strings.TrimRight(lines[i], spaces); trimmed == "#---" || trimmed == "!---" {
			documents = append(documents, nil)
		}
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		var whole strings.Builder
		for continues(line) && i+1 < len(lines) {
			whole.WriteString(line[:len(line)-1])
			i++
			line = strings.TrimLeft(lines[i], spaces)
		}
		whole.WriteString(line)

		key, value := cutProperty(whole.String())
		key, keyOK := unescape(key)
		value, valueOK := unescape(value)
		if !keyOK || !valueOK {
			return nil, fmt.Errorf(`%s: \u needs four hexadecimal digits; write a plain backslash as \\`, at)
		}
		last := &documents[len(documents)-1]
		*last = append(*last, setting{key, value, at})
	}
	return documents, nil
}

func continues(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

func cutProperty(line string) (key, value string) {
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case '\\':
			i++
		case '=', ':', ' ', '\t':
			value = strings.TrimLeft(line[i:], blanks)
			if value != "" && (value[0] == '=' || value[0] == ':') {
				value = strings.TrimLeft(value[1:], blanks)
			}
			return line[:i], value
		}
	}
	return line, ""
}

func unescape(text string) (string, bool) {
	in := utf16.Encode([]rune(text))
	out := make([]uint16, 0, len(in))
	for i := 0; i < len(in); i++ {
		if in[i] != '\\' {
			out = append(out, in[i])
			continue
		}
		if i++; i == len(in) {
			break
		}
		if control := strings.IndexRune("tnrf", rune(in[i])); control >= 0 {
			out = append(out, uint16("\t\n\r\f"[control]))
		} else if in[i] != 'u' {
			out = append(out, in[i])
		} else {
			unit, err := strconv.ParseUint(string(utf16.Decode(in[i+1:min(i+5, len(in))])), 16, 16)
			if i += 4; err != nil || i >= len(in) {
				return "", false
			}
			out = append(out, uint16(unit))
		}
	}
	return string(utf16.Decode(out)), true
}
