package registry

import (
	"net/url"
	"strings"
)

// Escape turns any name into one path part that is safe in every registry.
// ASCII letters, digits, '_', '-' and '.' stay, and every other byte becomes
// %XX, so callers may join escaped names with '~' or '@'.
func Escape(name string) string {
	switch name {
	case "":
		return "%"
	case ".", "..":
		return strings.Repeat("%2E", len(name))
	}
	// QueryEscape is right but for a space, which it makes '+', and '~', which it keeps.
	return strings.ReplaceAll(strings.ReplaceAll(url.QueryEscape(name), "+", "%20"), "~", "%7E")
}

// Unescape undoes Escape. A part that Escape cannot have made stands for itself.
func Unescape(part string) string {
	if part == "%" {
		return ""
	}
	name, err := url.PathUnescape(part)
	if err != nil {
		return part
	}
	return name
}
