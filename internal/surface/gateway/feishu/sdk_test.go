//go:build larksdk

// The SDK takes half a minute to compile, so this runs only with -tags larksdk: after a change to
// the frames or the stand-in.

package feishu_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	lark "github.com/larksuite/oapi-sdk-go/v3"
	larkcore "github.com/larksuite/oapi-sdk-go/v3/core"
	"github.com/larksuite/oapi-sdk-go/v3/core/httpserverext"
	"github.com/larksuite/oapi-sdk-go/v3/event/dispatcher"
	"github.com/larksuite/oapi-sdk-go/v3/event/dispatcher/callback"
	larkim "github.com/larksuite/oapi-sdk-go/v3/service/im/v1"
	larkws "github.com/larksuite/oapi-sdk-go/v3/ws"

	"hermes/internal/surface/gateway/feishu"
	"hermes/internal/surface/gateway/feishu/feishutest"
	"hermes/internal/surface/gateway/platform"
)

func TestFramesAreTheSDKs(t *testing.T) {
	theirs := larkws.Frame{
		SeqID: 1 << 50, Service: 7, Method: 1, Headers: []larkws.Header{{Key: "type", Value: "event"}, {Key: "blank"}},
		PayloadEncoding: "json", Payload: bytes.Repeat([]byte("x"), 300), LogIDNew: "log",
	}
	data, _ := theirs.Marshal()
	ours, err := feishu.DecodeFrame(data)
	if err != nil || ours.Header("type") != "event" || !bytes.Equal(ours.Payload, theirs.Payload) {
		t.Fatalf("%+v, %v", ours, err)
	}
	var back larkws.Frame
	err = back.Unmarshal(ours.Encode())
	if again, _ := back.Marshal(); err != nil || !bytes.Equal(again, data) {
		t.Errorf("%+v, %v", back, err)
	}
}

func TestTheSDKUnderstandsTheStandIn(t *testing.T) {
	for _, mode := range []string{"websocket", "webhook"} {
		t.Run(mode, func(t *testing.T) {
			server, bot := setUp(t)
			client := lark.NewClient(feishutest.AppID, feishutest.AppSecret, lark.WithOpenBaseUrl(server.URL), lark.WithLogLevel(larkcore.LogLevelError))
			events := dispatcher.NewEventDispatcher(feishutest.VerificationToken, feishutest.EncryptKey).
				OnP2MessageReceiveV1(func(ctx context.Context, e *larkim.P2MessageReceiveV1) error {
					m := e.Event.Message
					_, err := client.Im.Message.Reply(ctx, larkim.NewReplyMessageReqBuilder().MessageId(*m.MessageId).
						Body(larkim.NewReplyMessageReqBodyBuilder().MsgType("text").Content(*m.Content).Build()).Build())
					return err
				}).
				OnP2CardActionTrigger(func(_ context.Context, e *callback.CardActionTriggerEvent) (*callback.CardActionTriggerResponse, error) {
					return &callback.CardActionTriggerResponse{Toast: &callback.Toast{Content: e.Event.Operator.OpenID + " " + e.Event.Action.Value["data"].(string)}}, nil
				})
			if mode == "webhook" {
				hook := httptest.NewServer(http.HandlerFunc(httpserverext.NewEventHandlerFunc(events)))
				defer hook.Close()
				server.PostTo(hook.URL, feishutest.EncryptKey)
			} else {
				socket := larkws.NewClient(feishutest.AppID, feishutest.AppSecret, larkws.WithDomain(server.URL), larkws.WithEventHandler(events))
				go func() { _ = socket.Start(t.Context()) }()
			}
			text := strings.Repeat("碎片", 1000)
			server.Say(said{User: "1", Group: "5", Text: text})
			bot.Await("the acknowledgement", func() bool { return server.Unacknowledged() == 0 })
			if shown := server.Shown(group.Chat); len(shown) == 0 || shown[0].Text != text {
				t.Errorf("%+v", shown)
			}
			bot.Post(group, "Go?", platform.Button{Label: "Yes", Data: "y"})
			server.Click("2", group.Chat, "Yes")
			bot.Await("the toast", func() bool { return slices.Contains(server.Toasts(), "ou_2 y") })

			upload, err := client.Im.File.Create(t.Context(), larkim.NewCreateFileReqBuilder().
				Body(larkim.NewCreateFileReqBodyBuilder().FileType("stream").FileName("a.txt").File(strings.NewReader("data")).Build()).Build())
			if err != nil || !upload.Success() {
				t.Fatal(upload, err)
			}
			key := *upload.Data.FileKey
			sent, err := client.Im.Message.Create(t.Context(), larkim.NewCreateMessageReqBuilder().ReceiveIdType("chat_id").
				Body(larkim.NewCreateMessageReqBodyBuilder().ReceiveId(group.Chat).MsgType("file").Content(`{"file_key":"`+key+`"}`).Build()).Build())
			if err != nil || !sent.Success() {
				t.Fatal(sent, err)
			}
			file, err := client.Im.MessageResource.Get(t.Context(), larkim.NewGetMessageResourceReqBuilder().MessageId(*sent.Data.MessageId).FileKey(key).Type("file").Build())
			if err != nil {
				t.Fatal(err)
			}
			if data, _ := io.ReadAll(file.File); string(data) != "data" {
				t.Errorf("%q", data)
			}
		})
	}
}
