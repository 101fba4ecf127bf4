package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// The bytes of text that each service is sent at most.
const (
	// Slack advises 4,000 characters at most.
	slackLimit = 4000
	// DingTalk refuses a request of over 20,000 bytes, and JSON can double the text.
	dingTalkLimit = 8000
	weComLimit    = 2048
)

// fullWidthAt reads like an @ and mentions nobody.
const fullWidthAt = "＠"

// spacing is the least time between two messages. Slack takes one a second,
// and a robot of DingTalk or WeCom 20 a minute.
func (c Config) spacing() time.Duration {
	switch c.Kind() {
	case kindSlack:
		return time.Second
	case kindDingTalk, kindWeCom:
		return 3100 * time.Millisecond
	default:
		return 0
	}
}

type slackMessage struct {
	Text        string `json:"text"`
	Markup      bool   `json:"mrkdwn"`
	UnfurlLinks bool   `json:"unfurl_links"`
	UnfurlMedia bool   `json:"unfurl_media"`
}

func sendSlack(ctx context.Context, address string, m Message) *failure {
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", fullWidthAt)
	reply, f := post(ctx, address, slackMessage{Text: m.text(slackLimit, escape)})
	if f != nil {
		return f
	}
	// An incoming webhook answers "ok", and Slack's other endpoints {"ok": true}.
	var answer struct {
		OK bool `json:"ok"`
	}
	if text := strings.TrimSpace(string(reply)); text == "ok" || text == "" || (json.Unmarshal(reply, &answer) == nil && answer.OK) {
		return nil
	}
	return &failure{reason: "it did not answer ok" + quoted(string(reply))}
}

func sendDingTalk(ctx context.Context, address, secret string, m Message) *failure {
	if secret == "" {
		return sendRobot(ctx, address, m, dingTalkLimit)
	}
	u, err := url.Parse(address)
	if err != nil {
		return unreachable(err)
	}
	// A signature is good for an hour, so each attempt makes its own.
	timestamp := strconv.FormatInt(time.Now().UnixMilli(), 10)
	signature := dingTalkSignature(timestamp, secret)
	query := u.Query()
	query.Set("timestamp", timestamp)
	query.Set("sign", signature)
	u.RawQuery = query.Encode()
	f := sendRobot(ctx, u.String(), m, dingTalkLimit)
	if f != nil {
		f.reason = redact(f.reason, []string{signature, url.QueryEscape(signature)})
	}
	return f
}

func dingTalkSignature(timestamp, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "\n" + secret))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// robotMessage is a text message to a group robot, alike on DingTalk and WeCom.
type robotMessage struct {
	Type string `json:"msgtype"`
	Text struct {
		Content string `json:"content"`
	} `json:"text"`
}

// sendRobot reads the reply, since both services report errors with the status 200.
func sendRobot(ctx context.Context, address string, m Message, limit int) *failure {
	message := robotMessage{Type: "text"}
	message.Text.Content = m.text(limit, strings.NewReplacer("@", fullWidthAt))
	reply, f := post(ctx, address, message)
	if f != nil {
		return f
	}
	var answer struct {
		Code    json.Number `json:"errcode"`
		Message string      `json:"errmsg"`
	}
	switch {
	case json.Unmarshal(reply, &answer) != nil || answer.Code == "":
		return &failure{reason: "its answer has no errcode, so this is not a robot's URL" + quoted(string(reply))}
	case answer.Code != "0":
		return &failure{reason: fmt.Sprintf("it answered errcode %s%s", answer.Code, quoted(answer.Message))}
	default:
		return nil
	}
}
