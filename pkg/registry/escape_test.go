package registry_test

import (
	"strings"
	"testing"

	"ejd/pkg/registry"
)

func TestEscape(t *testing.T) {
	for name, want := range map[string]string{
		"web-1.example_A": "web-1.example_A",
		"a~b@c%d/e f+":    "a%7Eb%40c%25d%2Fe%20f%2B",
		"备":               "%E5%A4%87",
		"..":              "%2E%2E",
		"":                "%",
	} {
		if got := registry.Escape(name); got != want {
			t.Errorf("Escape(%q) = %q, want %q", name, got, want)
		}
	}
	if got := registry.Unescape("100%"); got != "100%" {
		t.Errorf("a part that was made by hand became %q", got)
	}
}

func FuzzEscape(f *testing.F) {
	for _, name := range []string{"", ".", "%", "a/b", "😀", "\xff~@"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		part := registry.Escape(name)
		if registry.Unescape(part) != name || strings.ContainsAny(part, "/~@") || registry.ValidatePath("/"+part+"/x") != nil {
			t.Errorf("%q became %q", name, part)
		}
	})
}
