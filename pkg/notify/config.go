// Package notify delivers messages to people: it words each one for a chat
// service, a mailbox, a webhook or a command, and keeps it until it has arrived.
package notify

import (
	"errors"
	"fmt"
	"net"
	"net/mail"
	"net/url"
	"strconv"
	"strings"
)

// Config is one notifier. Exactly one of its kinds is set.
type Config struct {
	Webhook  string `yaml:"webhook,omitempty"`
	Slack    string `yaml:"slack,omitempty"`
	DingTalk string `yaml:"dingtalk,omitempty"`
	// Secret signs the requests to DingTalk.
	Secret string `yaml:"secret,omitempty"`
	WeCom  string `yaml:"wecom,omitempty"`
	Email  *Email `yaml:"email,omitempty"`
	// Command is one text for /bin/sh, or a program and its arguments.
	Command List `yaml:"command,omitempty"`
}

// Email is a mail server and the addresses to write to.
type Email struct {
	Server   string `yaml:"server"` // host:port
	From     string `yaml:"from"`
	To       List   `yaml:"to"`
	Username string `yaml:"username,omitempty"`
	Password string `yaml:"password,omitempty"`
	// TLS is starttls, implicit or none. The default is implicit on port 465, else starttls.
	TLS    string `yaml:"tls,omitempty"`
	CAFile string `yaml:"ca_file,omitempty"`
}

// List is a setting that may be written as one text or as a list of them.
type List []string

const (
	kindWebhook  = "webhook"
	kindSlack    = "slack"
	kindDingTalk = "dingtalk"
	kindWeCom    = "wecom"
	kindEmail    = "email"
	kindCommand  = "command"

	tlsStart    = "starttls"
	tlsImplicit = "implicit"
	tlsNone     = "none"
)

// Kind gives the key that is set, such as "slack". A valid Config has just one.
func (c Config) Kind() string {
	var kinds []string
	for _, k := range []struct {
		name string
		set  bool
	}{
		{kindWebhook, c.Webhook != ""},
		{kindSlack, c.Slack != ""},
		{kindDingTalk, c.DingTalk != ""},
		{kindWeCom, c.WeCom != ""},
		{kindEmail, c.Email != nil},
		{kindCommand, len(c.Command) > 0},
	} {
		if k.set {
			kinds = append(kinds, k.name)
		}
	}
	return strings.Join(kinds, " and ")
}

// address is the URL of a valid notifier that has one.
func (c Config) address() string { return c.Webhook + c.Slack + c.DingTalk + c.WeCom }

// Validate says what is wrong with the notifier. It quotes no URL or password.
func (c Config) Validate() error {
	kind := c.Kind()
	if c.Secret != "" && c.DingTalk == "" {
		return errors.New("secret signs requests to dingtalk only; remove it, or set dingtalk")
	}
	switch kind {
	case "":
		return errors.New("set one of webhook, slack, dingtalk, wecom, email or command")
	case kindWebhook, kindSlack, kindDingTalk, kindWeCom:
		u, err := url.Parse(c.address())
		if err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") {
			return fmt.Errorf("%s must be a whole URL that begins with https:// or http://", kind)
		}
		return nil
	case kindEmail:
		return c.Email.validate()
	case kindCommand:
		if strings.TrimSpace(c.Command[0]) == "" {
			return errors.New("command is empty; give a line for the shell, or a program and its arguments")
		}
		return nil
	default:
		return fmt.Errorf("%s are set together; make a notifier for each", kind)
	}
}

func (e *Email) validate() error {
	if _, _, err := e.hostPort(); err != nil {
		return err
	}
	if _, err := mail.ParseAddress(e.From); err != nil {
		return fmt.Errorf("email.from: %q is not an address; write it like ejd@example.org", e.From)
	}
	if len(e.To) == 0 {
		return errors.New("email.to is empty; give an address, or a list of them")
	}
	for _, to := range e.To {
		if _, err := mail.ParseAddress(to); err != nil {
			return fmt.Errorf("email.to: %q is not one address; write it like [a@example.org, b@example.org]", to)
		}
	}
	if (e.Username == "") != (e.Password == "") {
		return errors.New("email.username and email.password go together; set both or neither")
	}
	switch e.TLS {
	case "", tlsStart, tlsImplicit:
		return nil
	case tlsNone:
		if e.Password != "" {
			return errors.New("email.tls: none would send the password in the clear; use starttls or implicit")
		}
		return nil
	default:
		return fmt.Errorf("email.tls: %q is unknown; use starttls, implicit or none", e.TLS)
	}
}

func (e *Email) hostPort() (string, int, error) {
	if host, service, err := net.SplitHostPort(e.Server); err == nil && host != "" {
		if port, err := strconv.ParseUint(service, 10, 16); err == nil && port > 0 {
			return host, int(port), nil
		}
	}
	return "", 0, errors.New("email.server must be a host and a port, like smtp.example.org:587")
}
