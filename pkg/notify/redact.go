package notify

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// secrets gives what no message may hold.
func (c Config) secrets() []string {
	secrets := []string{c.address(), c.Secret}
	if c.Email != nil {
		secrets = append(secrets, c.Email.Password)
	}
	return secrets
}

// fragments adds to secrets the pieces of the URL, which a server's reply or a
// library's error may quote on their own. Any of them can be the credential.
func (c Config) fragments() []string {
	fragments := c.secrets()
	u, err := url.Parse(c.address())
	if err != nil {
		return fragments
	}
	password, _ := u.User.Password()
	fragments = append(fragments, u.Host, u.Hostname(), u.RawQuery, password)
	if len(u.Path) > 1 {
		fragments = append(fragments, u.Path, u.EscapedPath())
	}
	pieces := append(strings.Split(u.Path, "/"), u.User.Username())
	for _, values := range u.Query() {
		pieces = append(pieces, values...)
	}
	// A short piece is a word such as "send", and the reply needs its words.
	return append(fragments, slices.DeleteFunc(pieces, func(piece string) bool { return len(piece) < 6 })...)
}

func redact(text string, secrets []string) string {
	longestFirst := func(a, b string) int { return cmp.Compare(len(b), len(a)) }
	for _, secret := range slices.SortedFunc(slices.Values(secrets), longestFirst) {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	return text
}
