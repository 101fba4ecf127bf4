package notify

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// attemptTimeout bounds one attempt to deliver.
const attemptTimeout = 20 * time.Second

// failure is why an attempt failed.
type failure struct {
	// reason goes into logs and problems, and so holds no secret.
	reason string
	// printed is what a command printed, which is for `ejd notify test` alone.
	printed string
	// refused means that the fault lies in this message, and the next may pass.
	refused    bool
	retryAfter time.Duration
}

func failed(err error) *failure { return &failure{reason: err.Error()} }

// Deliver makes one attempt to deliver m, now.
func Deliver(ctx context.Context, name string, c Config, m Message) error {
	if err := c.Validate(); err != nil {
		return fmt.Errorf("notifier %s: %w", name, err)
	}
	if f := attempt(ctx, c, m.prepared(c.secrets())); f != nil {
		return fmt.Errorf("notifier %s: %s%s", name, f.reason, labelled("it printed", oneLine(f.printed)))
	}
	return nil
}

// attempt delivers a prepared message to a valid notifier, and gives nil if it arrived.
func attempt(ctx context.Context, c Config, m Message) *failure {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	var f *failure
	switch c.Kind() {
	case kindWebhook:
		_, f = post(ctx, c.Webhook, m.document())
	case kindSlack:
		f = sendSlack(ctx, c.Slack, m)
	case kindDingTalk:
		f = sendDingTalk(ctx, c.DingTalk, c.Secret, m)
	case kindWeCom:
		f = sendRobot(ctx, c.WeCom, m, weComLimit)
	case kindEmail:
		f = c.Email.send(ctx, m)
	case kindCommand:
		f = runCommand(ctx, c.Command, m)
	}
	if f == nil {
		return nil
	}
	f.reason = oneLine(redact(f.reason, c.fragments()))
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		f.reason = "it gave no answer in time"
	}
	return f
}

// document is the JSON that a webhook and a command receive.
type document struct {
	Version int `json:"version"`
	Message
	Summary string `json:"summary"`
	Text    string `json:"text"`
}

func (m Message) document() document {
	// Chat services take a "text" at the top level too, so it can mention nobody.
	return document{Version: 1, Message: m, Summary: m.Summary(), Text: m.text(plainLimit, strings.NewReplacer("@", fullWidthAt, "<!", "< !"))}
}
