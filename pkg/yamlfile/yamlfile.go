// Package yamlfile reads YAML that people have typed into nodes, and says how to
// mend a file that does not parse.
package yamlfile

import (
	"bytes"
	"errors"
	"io"
	"iter"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns a file's bytes as UTF-8, if a byte order mark says that they are not, and without the mark.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return text, err
}

// Documents yields the root of each document in text that is not empty. An error is the last that it yields.
func Documents(text []byte) iter.Seq2[*yaml.Node, *SyntaxError] {
	return func(yield func(*yaml.Node, *SyntaxError) bool) {
		loader, err := yaml.NewLoader(bytes.NewReader(text))
		for err == nil {
			var document yaml.Node
			if err = loader.Load(&document); err == nil && !IsNull(document.Content[0]) && !yield(document.Content[0], nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, explain(err, text))
		}
	}
}

// Resolve returns the node that an alias stands for, and any other as it is.
func Resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// Misread says why YAML has dropped some of the text that was typed for a value. It is empty if YAML has not.
func Misread(n *yaml.Node) string {
	switch {
	case n.Style&yaml.TaggedStyle != 0 || n.Tag == "!":
		return "YAML reads a leading ! as a tag, and drops it; put the value in quotes"
	case n.Kind == yaml.ScalarNode && n.Anchor != "" && n.Value == "" && n.Style == 0:
		return "YAML reads a leading & as an anchor, and drops it; put the value in quotes"
	}
	return ""
}

// IsNull reports whether a value is nothing at all, or null or ~ without quotes.
func IsNull(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Tag == "!!null" && Misread(n) == ""
}
