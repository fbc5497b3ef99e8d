package feishu

import (
	"cmp"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"hermes/internal/text/plainjson"
)

const maxEvent = 1 << 20

// webhook takes the events that Feishu posts.
type webhook struct {
	*receiver
	mu     sync.Mutex
	minute time.Time
	events int
}

func (r *receiver) serve(ctx context.Context) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(r.settings.WebhookHost, strconv.Itoa(r.settings.WebhookPort)))
	if err != nil {
		return fmt.Errorf("%w; set FEISHU_WEBHOOK_PORT to a free port", err)
	}
	server := &http.Server{
		Handler: &webhook{receiver: r}, ErrorLog: log.New(io.Discard, "", 0),
		ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, MaxHeaderBytes: 32 << 10,
	}
	r.sink.Contact()
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case err = <-served:
	case <-ctx.Done():
		err = ctx.Err()
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*clickTimeout)
	defer cancel()
	_ = server.Shutdown(closing) // an event that is cut short is sent again
	server.Close()
	listener.Close() // Serve may not have taken it yet
	return err
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, answer := h.respond(w, r)
	if answer == nil {
		answer = plainjson.Encode(map[string]string{"msg": http.StatusText(status)})
	}
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_, _ = w.Write(answer)
}

func (h *webhook) respond(w http.ResponseWriter, r *http.Request) (status int, answer []byte) {
	switch {
	case strings.Trim(r.URL.Path, "/") != strings.Trim(h.settings.WebhookPath, "/"):
		return http.StatusNotFound, nil
	case r.Method != http.MethodPost:
		return http.StatusMethodNotAllowed, nil
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxEvent))
	if errors.As(err, new(*http.MaxBytesError)) {
		return http.StatusRequestEntityTooLarge, nil
	}
	payload, challenge, genuine := h.verify(r.Header, body)
	switch {
	case err != nil || !genuine:
		return http.StatusUnauthorized, nil
	case !h.admit(): // only now, or a stranger could use up Feishu's share
		return http.StatusTooManyRequests, nil
	}
	h.sink.Contact()
	if challenge != "" {
		return http.StatusOK, plainjson.Encode(map[string]string{"challenge": challenge})
	}
	if answer, err = h.handle(r.Context(), payload); err != nil {
		return http.StatusInternalServerError, nil
	}
	return http.StatusOK, answer
}

func (h *webhook) admit() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.minute) >= time.Minute {
		h.minute, h.events = time.Now(), 0
	}
	if h.events++; h.events == h.settings.WebhookRateLimit+1 {
		h.sink.Trouble(errors.New("more events a minute than FEISHU_WEBHOOK_RATE_LIMIT allows; Feishu will send the rest later"))
	}
	return h.events <= h.settings.WebhookRateLimit
}

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// verify checks all that is configured. Feishu signs every request but the challenge.
func (h *webhook) verify(header http.Header, body []byte) (payload []byte, challenge string, genuine bool) {
	payload, signed := body, true
	if key := h.settings.EncryptKey; key != "" {
		sum := sha256.Sum256([]byte(header.Get("X-Lark-Request-Timestamp") + header.Get("X-Lark-Request-Nonce") + key + string(body)))
		payload, signed = decrypt(body, key), same(fmt.Sprintf("%x", sum), header.Get("X-Lark-Signature"))
	}
	var event struct {
		Type, Challenge, Token string
		Header                 struct{ Token string }
	}
	if json.Unmarshal(payload, &event) != nil {
		return nil, "", false
	}
	if event.Type == "url_verification" {
		challenge = event.Challenge
	}
	token := h.settings.VerificationToken
	return payload, challenge, (signed || challenge != "") && (token == "" || same(token, cmp.Or(event.Header.Token, event.Token)))
}

// decrypt opens AES-256-CBC, whose key is the SHA-256 of the encrypt key. It returns nil for anything else.
func decrypt(body []byte, key string) []byte {
	var sealed struct{ Encrypt []byte }
	if json.Unmarshal(body, &sealed) != nil || len(sealed.Encrypt) < 2*aes.BlockSize || len(sealed.Encrypt)%aes.BlockSize != 0 {
		return nil
	}
	sum := sha256.Sum256([]byte(key))
	block, _ := aes.NewCipher(sum[:]) // the size is right
	text := sealed.Encrypt[aes.BlockSize:]
	cipher.NewCBCDecrypter(block, sealed.Encrypt[:aes.BlockSize]).CryptBlocks(text, text)
	return text[:max(0, len(text)-int(text[len(text)-1]))]
}
