package feishu

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"hermes/internal/surface/gateway/platform"
	"hermes/internal/text/plainjson"
)

const (
	messages = "/open-apis/im/v1/messages"
	maxImage = 10 << 20
	maxFile  = 30 << 20
)

var errBlank = errors.New("a blank message or an empty file cannot be sent to Feishu")

func messagePath(id string) string { return messages + "/" + url.PathEscape(id) }

func (a *adapter) Send(ctx context.Context, to platform.Target, message platform.Outgoing) (id string, err error) {
	err = offer(to, message, false, func(form content) (err error) {
		id, err = a.post(ctx, to, message, form)
		return err
	})
	return id, err
}

// post sends one form of a message. If what it replies to is gone, it goes to the chat itself.
func (a *adapter) post(ctx context.Context, to platform.Target, message platform.Outgoing, form content) (string, error) {
	body := struct {
		content
		UUID     string `json:"uuid,omitempty"`
		Receiver string `json:"receive_id,omitempty"`
		InThread bool   `json:"reply_in_thread,omitempty"`
	}{content: form, InThread: to.Thread != ""}
	if message.Key != "" {
		body.UUID = fmt.Sprintf("%.16x", sha256.Sum256([]byte(to.Chat+" "+message.Key)))
	}
	var answer struct {
		Data struct {
			ID string `json:"message_id"`
		}
	}
	for _, parent := range []string{message.ReplyTo, to.Thread} {
		if parent == "" {
			continue
		}
		if err := a.call(ctx, jsonRequest(http.MethodPost, messagePath(parent)+"/reply", body), &answer); !isGone(err) {
			return answer.Data.ID, err
		}
	}
	kind := "chat_id"
	if strings.HasPrefix(to.Chat, "ou_") {
		kind = "open_id"
	}
	body.Receiver, body.InThread = to.Chat, false
	err := a.call(ctx, jsonRequest(http.MethodPost, messages+"?receive_id_type="+kind, body), &answer)
	return answer.Data.ID, err
}

// isGone takes any refusal of a reply to be about its parent, but for those of its content.
func isGone(err error) bool {
	const badParameter, sensitive, tooLong, badCard = 230001, 230022, 230025, 230099
	failure, _ := errors.AsType[apiError](err)
	return refused(err) && !slices.Contains([]int{badParameter, sensitive, tooLong, badCard}, failure.Code)
}

// Edit does not know whether the message went out as a card, so it offers each form as Send does.
func (a *adapter) Edit(ctx context.Context, to platform.Target, id string, message platform.Outgoing) error {
	var first error
	err := offer(to, message, true, func(form content) error {
		method := http.MethodPut
		if form.Type == "interactive" {
			method, form.Type = http.MethodPatch, ""
		}
		err := a.call(ctx, jsonRequest(method, messagePath(id), form), nil)
		first = cmp.Or(first, err)
		return err
	})
	if refused(err) {
		return errors.Join(first, err)
	}
	return err
}

func (a *adapter) SendFile(ctx context.Context, to platform.Target, file platform.File) error {
	switch {
	case len(file.Data) == 0:
		return platform.Refusal{Err: errBlank}
	case len(file.Data) > maxFile:
		return platform.Refusal{Err: fmt.Errorf("%s is larger than the %d MB that Feishu takes", file.Name, maxFile>>20)}
	}
	kind, fileType := "file", "stream"
	switch extension := strings.ToLower(path.Ext(file.Name)); {
	case file.AsDocument:
	case slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp"}, extension) && len(file.Data) <= maxImage:
		form, err := a.upload(ctx, "image", "image", file, map[string]string{"image_type": "message"})
		if err == nil {
			_, err = a.post(ctx, to, platform.Outgoing{}, form)
		}
		if !refused(err) { // one that is too tall, say, can still go as a file
			return err
		}
	case extension == ".opus" || extension == ".ogg" && file.AsVoice:
		kind, fileType = "audio", "opus"
	case extension == ".mp4":
		kind, fileType = "media", "mp4"
	}
	form, err := a.upload(ctx, kind, "file", file, map[string]string{"file_type": fileType, "file_name": file.Name})
	if err == nil {
		_, err = a.post(ctx, to, platform.Outgoing{}, form)
	}
	return err
}

// upload stores an "image" or a "file", and returns the message of that kind which shows it.
func (a *adapter) upload(ctx context.Context, kind, store string, file platform.File, fields map[string]string) (content, error) {
	body, contentType := platform.Form(fields, store, file)
	var answer struct{ Data map[string]string }
	err := a.call(ctx, request{http.MethodPost, "/open-apis/im/v1/" + store + "s", contentType, body}, &answer)
	return content{kind, string(plainjson.Encode(map[string]string{store + "_key": answer.Data[store+"_key"]}))}, err
}

func (a *adapter) Download(ctx context.Context, attachment platform.Attachment) (body io.ReadCloser, err error) {
	err = a.call(ctx, get(messages+"/"+attachment.Ref), &body)
	return body, err
}

// Working puts a reaction on the message, as a bot cannot be seen to type. It is no loss if that fails.
func (a *adapter) Working(ctx context.Context, _ platform.Target, id string) {
	var answer struct {
		Data struct {
			ID string `json:"reaction_id"`
		}
	}
	react := func(r request) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout) // one cut short could not be taken off
		defer cancel()
		_ = a.call(ctx, r, &answer)
	}
	if id != "" {
		react(jsonRequest(http.MethodPost, messagePath(id)+"/reactions", map[string]map[string]string{"reaction_type": {"emoji_type": "Typing"}}))
	}
	<-ctx.Done()
	if answer.Data.ID != "" {
		react(request{method: http.MethodDelete, path: messagePath(id) + "/reactions/" + url.PathEscape(answer.Data.ID)})
	}
}
