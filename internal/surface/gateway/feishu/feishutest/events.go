package feishutest

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"hermes/internal/surface/gateway/feishu"
	"hermes/internal/surface/gateway/platform/platformtest"
)

const (
	serviceID = 7
	// fragmentSize is far below the real one, so that ordinary tests meet fragments.
	fragmentSize = 1024
)

// Disconnect drops every long connection.
func (s *Server) Disconnect() {
	s.locked(func() {
		for socket := range s.sockets {
			socket.Close()
		}
	})
}

func headers(pairs ...string) (list []feishu.Header) {
	for pair := range slices.Chunk(pairs, 2) {
		list = append(list, feishu.Header{Key: pair[0], Value: pair[1]})
	}
	return list
}

func (s *Server) connect(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("ticket") != "local-ticket" {
		w.WriteHeader(http.StatusForbidden)
		return
	}
	socket, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		return
	}
	defer socket.Close()
	s.locked(func() { s.sockets[socket] = true })
	defer s.locked(func() { delete(s.sockets, socket) })
	var writing sync.Mutex
	write := func(frame feishu.Frame) error {
		writing.Lock()
		defer writing.Unlock()
		frame.Service = serviceID
		return socket.WriteMessage(websocket.BinaryMessage, frame.Encode())
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	go s.Deliver(ctx, func(event platformtest.Event) (err error) {
		parts := slices.Collect(slices.Chunk(event.Payload, fragmentSize))
		for seq, part := range slices.Backward(parts) { // no order is promised
			err = write(feishu.Frame{Seq: 1 << 40, Log: 300, Method: feishu.Data, Payload: part, Headers: headers(
				"type", "event", "message_id", event.ID, "sum", strconv.Itoa(len(parts)), "seq", strconv.Itoa(seq))})
		}
		return err
	})
	for {
		_, data, err := socket.ReadMessage()
		frame, broken := feishu.DecodeFrame(data)
		if err != nil || broken != nil || frame.Service != serviceID {
			return
		}
		var reply struct {
			Code int
			Data []byte
		}
		if frame.Method == feishu.Control && frame.Header("type") == "ping" {
			_ = write(feishu.Frame{Method: feishu.Control, Headers: headers("type", "pong"), Payload: []byte(`{"PingInterval":120}`)})
		} else if json.Unmarshal(frame.Payload, &reply) == nil && reply.Code == http.StatusOK && frame.Seq == 1<<40 {
			s.answered(frame.Header("message_id"), reply.Data)
		}
	}
}

func (s *Server) answered(id string, body []byte) {
	var answer struct{ Toast struct{ Content string } }
	if json.Unmarshal(body, &answer) == nil && answer.Toast.Content != "" {
		s.locked(func() { s.seen.Toasts = append(s.seen.Toasts, answer.Toast.Content) })
	}
	s.Ack(id)
}

// PostTo sends events to a webhook from now on, encrypted and signed if there is a key.
func (s *Server) PostTo(url, key string) {
	go s.Deliver(s.ctx, func(event platformtest.Event) error {
		if status, body := Post(Request(url, key, event.Payload)); status == http.StatusOK {
			s.answered(event.ID, body)
		}
		return nil
	})
}

// Request is a webhook's request for an event.
func Request(url, key string, event []byte) *http.Request {
	header := http.Header{"Content-Type": {"application/json"}}
	if key != "" {
		sum := sha256.Sum256([]byte(key))
		block, _ := aes.NewCipher(sum[:])
		padding := aes.BlockSize - len(event)%aes.BlockSize
		sealed := slices.Concat([]byte(rand.Text()[:aes.BlockSize]), event, bytes.Repeat([]byte{byte(padding)}, padding))
		cipher.NewCBCEncrypter(block, sealed[:aes.BlockSize]).CryptBlocks(sealed[aes.BlockSize:], sealed[aes.BlockSize:])
		event = encode(object{"encrypt": sealed})
		now, nonce := fmt.Sprint(time.Now().Unix()), rand.Text()
		header.Set("X-Lark-Request-Timestamp", now)
		header.Set("X-Lark-Request-Nonce", nonce)
		header.Set("X-Lark-Signature", fmt.Sprintf("%x", sha256.Sum256([]byte(now+nonce+key+string(event)))))
	}
	request, _ := http.NewRequest(http.MethodPost, url, bytes.NewReader(event))
	request.Header, request.Close = header, true
	return request
}

// Post makes a request. The status is zero if nobody answers.
func Post(request *http.Request) (status int, body []byte) {
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return 0, nil
	}
	defer response.Body.Close()
	body, _ = io.ReadAll(response.Body)
	return response.StatusCode, body
}
