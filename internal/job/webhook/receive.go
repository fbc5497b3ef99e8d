package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"hermes/internal/profile"
	"hermes/internal/store/pause"
	"hermes/internal/store/webhooks"
	"hermes/internal/text/plainjson"
)

// sendPatience is how long the sender of a plain message waits to hear how it went. GitHub hangs up at ten seconds.
const sendPatience = 8 * time.Second

type answer struct {
	code     int
	Status   string `json:"status"`
	Platform string `json:"platform,omitempty"`
	Route    string `json:"route,omitempty"`
	Event    string `json:"event,omitempty"`
	Delivery string `json:"delivery_id,omitempty"`
	Error    string `json:"error,omitempty"`
}

func refusal(code int, text string) answer { return answer{code: code, Status: "error", Error: text} }

func (a answer) write(w http.ResponseWriter) {
	if w.Header().Set("Content-Type", "application/json"); a.code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "60")
	}
	w.WriteHeader(a.code)
	_, _ = w.Write(append(plainjson.Encode(a), '\n')) // the sender may have left
}

func (d *desk) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		answer{code: http.StatusOK, Status: "ok", Platform: surface}.write(w)
	})
	mux.HandleFunc("POST /webhooks/{route}", func(w http.ResponseWriter, r *http.Request) {
		if !d.enter() {
			refusal(http.StatusServiceUnavailable, errStopping.Error()).write(w)
			return
		}
		defer d.work.Done()
		p := d.live.Profile()
		defer p.Close()
		d.receive(p, w, r).write(w)
	})
	return mux
}

// receive tells a sender nothing of the profile until it has shown that it knows the secret.
func (d *desk) receive(p *profile.Profile, w http.ResponseWriter, r *http.Request) answer {
	settings := p.Config.Platforms.Webhook
	route, err := webhooks.Book{Config: p.Config}.Find(r.PathValue("route"))
	if errors.Is(err, webhooks.ErrNoRoute) {
		return refusal(http.StatusNotFound, "there is no such route")
	} else if err != nil || route.Broken != nil {
		return refusal(http.StatusForbidden, "the route takes nothing now; `hermes webhook list` says why")
	}
	tooLarge := refusal(http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over %d bytes (max_body_bytes)", settings.MaxBodyBytes))
	if r.ContentLength > int64(settings.MaxBodyBytes) {
		return tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(settings.MaxBodyBytes)))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	} else if err != nil {
		return refusal(http.StatusBadRequest, "the body did not arrive whole")
	}
	delivery := webhooks.Delivery{Route: route.Name, Received: time.Now(), Direct: route.DeliverOnly}
	if delivery.Digest, err = verify(r.Header, route.Secret, body, delivery.Received); err != nil {
		p.Log.Warn("a delivery was refused", "logger", surface, "route", route.Name, "from", r.RemoteAddr, "error", err)
		return refusal(http.StatusUnauthorized, err.Error())
	}
	e, err := parse(r.Header, body)
	if err != nil {
		return refusal(http.StatusBadRequest, err.Error())
	}
	delivery.Event = e.kind
	delivery.Key = cut(cmp.Or(r.Header.Get("X-GitHub-Delivery"), r.Header.Get("Idempotency-Key"), r.Header.Get("X-Request-ID")), 200)
	reply := answer{code: http.StatusOK, Status: "ignored", Route: route.Name, Event: e.kind, Delivery: delivery.Key}
	if len(route.Events) > 0 && !slices.ContainsFunc(route.Events, func(kind string) bool { return strings.EqualFold(kind, e.kind) }) {
		return reply
	}
	delivery.Text, delivery.Target = e.render(route)
	delivery.Text = p.Mask(delivery.Text)
	switch err := d.queue.Accept(&delivery, settings.RateLimit); {
	case errors.Is(err, webhooks.ErrDuplicate):
		reply.Status = "duplicate"
		return reply
	case errors.Is(err, webhooks.ErrTooMany):
		p.Log.Warn("a delivery was refused", "logger", surface, "route", route.Name, "error", err)
		return refusal(http.StatusTooManyRequests, err.Error())
	case err != nil:
		p.Log.Error("a delivery could not be stored", "logger", surface, "route", route.Name, "error", err)
		return refusal(http.StatusServiceUnavailable, "it could not be stored; send it again later")
	}
	reply.code, reply.Status = http.StatusAccepted, "accepted"
	if d.wake(); delivery.Direct && pause.Check(d.live.Home) == nil {
		if sent, err := d.await(r.Context(), p, delivery.ID); err != nil {
			reply.code, reply.Status, reply.Error = http.StatusBadGateway, "error", "it could not be delivered; `hermes webhook history` says why"
		} else if sent {
			reply.code, reply.Status = http.StatusOK, "delivered"
		}
	}
	return reply
}

// await waits for a plain message to be sent or refused. With neither, it is still on its way.
func (d *desk) await(ctx context.Context, p *profile.Profile, id int64) (sent bool, refused error) {
	ctx, cancel := context.WithTimeout(ctx, sendPatience)
	defer cancel()
	for wait := time.Millisecond; ; wait = min(wait+wait/2, 100*time.Millisecond) {
		select {
		case <-ctx.Done():
			return false, nil
		case <-d.ctx.Done():
			return false, nil
		case <-time.After(wait):
		}
		delivery, err := d.queue.Get(id)
		if err != nil || !delivery.Ended() {
			continue
		} else if delivery.Status == webhooks.Failed {
			return false, errors.New(delivery.Error)
		}
		switch unsent, failures, err := d.outbox.Fate(delivery.FirstLetter, delivery.LastLetter); {
		case len(failures) > 0:
			refused = errors.New(failures[0])
			p.Note("recording a delivery", d.end(p, delivery, nil, refused))
			return false, refused
		case unsent == 0 && err == nil:
			return true, nil
		}
	}
}
