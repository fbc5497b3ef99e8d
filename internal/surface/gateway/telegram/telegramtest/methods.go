package telegramtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-telegram/bot/models"

	"hermes/internal/surface/gateway/platform/markup"
)

func (s *Server) call(method string, p params, upload []byte) (any, *failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls[method] = append(s.calls[method], p)
	switch method {
	case "getme":
		return s.Bot, nil
	case "setwebhook":
		s.webhook = p
		s.wake()
	case "deletewebhook":
		if s.webhook = nil; p["drop_pending_updates"] == "true" {
			s.updates = nil
		}
	case "getwebhookinfo":
		return models.WebhookInfo{URL: s.webhook["url"], PendingUpdateCount: len(s.updates), LastErrorMessage: s.pushError}, nil
	case "setmycommands":
		return true, checkCommands(p["commands"])
	case "sendchataction", "setmessagereaction":
	case "answercallbackquery":
		if markup.Runes(p["text"]) > 200 {
			return nil, bad("MESSAGE_TOO_LONG")
		}
	case "getfile":
		data, known := s.files[p["file_id"]]
		if !known {
			return nil, bad("invalid file_id")
		} else if len(data) > 20<<20 {
			return nil, bad("file is too big")
		}
		return models.File{FileID: p["file_id"], FilePath: "documents/" + p["file_id"]}, nil
	case "editmessagetext":
		return s.edit(p)
	case "sendmessage", "sendphoto", "senddocument", "sendvoice", "sendaudio", "sendvideo", "sendanimation":
		return s.send(strings.TrimPrefix(method, "send"), p, upload)
	default:
		return nil, &failure{code: http.StatusNotFound, description: "Not Found"}
	}
	return true, nil
}

func checkCommands(list string) *failure {
	var commands []models.BotCommand
	if json.Unmarshal([]byte(list), &commands) != nil || len(commands) > 100 {
		return bad("BOT_COMMANDS_TOO_MUCH")
	}
	for _, c := range commands {
		if !regexp.MustCompile(`^[a-z0-9_]{1,32}$`).MatchString(c.Command) || c.Description == "" || markup.Runes(c.Description) > 256 {
			return bad("BOT_COMMAND_INVALID")
		}
	}
	return nil
}

func (s *Server) send(kind string, p params, upload []byte) (any, *failure) {
	if seconds := s.Wait(p["chat_id"]); seconds > 0 {
		return nil, &failure{http.StatusTooManyRequests, fmt.Sprint("Too Many Requests: retry after ", seconds), seconds}
	}
	chat, thread := number(p["chat_id"]), p["message_thread_id"]
	var reply models.ReplyParameters
	_ = json.Unmarshal([]byte(p["reply_parameters"]), &reply)
	switch {
	case chat == 0:
		return nil, bad("chat not found")
	case thread == "1":
		return nil, bad("message thread not found")
	case reply.MessageID > s.lastID && !reply.AllowSendingWithoutReply:
		return nil, bad("message to be replied not found")
	}
	made := &posted{}
	made.Thread = thread
	switch {
	case kind == "message":
		if failed := s.fill(made, p); failed != nil {
			return nil, failed
		}
	case len(upload) == 0:
		return nil, bad("file must be non-empty")
	case len(upload) > 50<<20:
		return nil, &failure{code: http.StatusRequestEntityTooLarge, description: "Request Entity Too Large"}
	case kind == "photo" && (len(upload) > 10<<20 || !strings.HasPrefix(http.DetectContentType(upload), "image/")):
		return nil, bad("IMAGE_PROCESS_FAILED")
	case p[kind] == "":
		return nil, bad("there is no " + kind + " in the request")
	default:
		made.FileName, made.FileData = p[kind], upload
	}
	s.lastID++
	made.message = models.Message{
		ID: s.lastID, Date: int(time.Now().Unix()), From: &s.Bot, Chat: chatOf(chat), Text: made.Text,
		MessageThreadID: int(number(thread)), IsTopicMessage: thread != "",
	}
	s.sent[chat] = append(s.sent[chat], made)
	return made.message, nil
}

func (s *Server) edit(p params) (any, *failure) {
	for _, old := range s.sent[number(p["chat_id"])] {
		if int64(old.message.ID) != number(p["message_id"]) {
			continue
		}
		if old.source == p["text"]+p["reply_markup"] {
			return nil, bad("message is not modified: specified new message content and reply markup are exactly the same as a current content and reply markup of the message")
		}
		if failed := s.fill(old, p); failed != nil {
			return nil, failed
		}
		old.Edits++
		return old.message, nil
	}
	return nil, bad("message to edit not found")
}

func (s *Server) fill(into *posted, p params) *failure {
	text, valid := p["text"], p["parse_mode"] == ""
	if p["parse_mode"] == "HTML" && !s.refuseHTML {
		text, valid = readHTML(text)
	}
	var keyboard models.InlineKeyboardMarkup
	switch text = strings.TrimSpace(text); {
	case !valid:
		return bad("can't parse entities: Unsupported start tag at byte offset 0")
	case text == "":
		return bad("message text is empty")
	case markup.UTF16(text) > 4096:
		return bad("message is too long")
	case json.Unmarshal([]byte(cmp.Or(p["reply_markup"], "{}")), &keyboard) != nil:
		return bad("can't parse reply keyboard markup JSON object")
	}
	var labels []string
	buttons := slices.Concat(keyboard.InlineKeyboard...)
	for _, b := range buttons {
		if b.CallbackData == "" || len(b.CallbackData) > 64 {
			return bad("BUTTON_DATA_INVALID")
		}
		labels = append(labels, b.Text)
	}
	into.Text, into.Buttons, into.buttons, into.source = text, labels, buttons, p["text"]+p["reply_markup"]
	return nil
}

var htmlToken = regexp.MustCompile(`^(?:[^<>&]+|&(?:lt|gt|amp|quot|#\d+);|<(/?)(b|i|u|s|a|code|pre|blockquote)(?: (?:href|class)="[^"<>]*")?>)`)

// readHTML takes only the documented tags and entities, properly nested.
func readHTML(source string) (text string, valid bool) {
	var out strings.Builder
	open := []string{""}
	for source != "" {
		match := htmlToken.FindStringSubmatch(source)
		if match == nil {
			return "", false
		}
		source = source[len(match[0]):]
		switch closes, tag, inside := match[1] != "", match[2], open[len(open)-1]; {
		case tag == "":
			out.WriteString(html.UnescapeString(match[0]))
		case closes && tag == inside:
			open = open[:len(open)-1]
		case closes, inside == "code", inside == "pre" && tag != "code", tag == "blockquote" && slices.Contains(open, tag):
			return "", false
		default:
			open = append(open, tag)
		}
	}
	return out.String(), len(open) == 1
}
