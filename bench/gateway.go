package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	idleWatch    = 30 * time.Second
	apiClients   = 32
	slowClients  = 500
	turnsPerChat = 5
)

func gatewayFigures() (all []figure) {
	// add makes a figure of each result of one trial, which runs once for a program.
	add := func(trial func(program) ([]float64, error), namesAndUnits ...string) {
		trials := map[string]func() ([]float64, error){}
		for i := 0; i < len(namesAndUnits); i += 2 {
			all = append(all, figure{namesAndUnits[i], namesAndUnits[i+1], func(p program) (float64, error) {
				if runtime.GOOS != "linux" { // they are read from /proc
					return 0, errNotApplicable
				}
				if trials[p.name] == nil {
					trials[p.name] = sync.OnceValues(func() ([]float64, error) { return trial(p) })
				}
				results, err := trials[p.name]()
				if err != nil {
					return 0, err
				}
				return results[i/2], nil
			}})
		}
	}
	for _, profiles := range []int{1, 12} {
		name := fmt.Sprint("gateway of ", profiles, ", ")
		add(func(p program) ([]float64, error) { return idle(p, profiles) }, name+"start to ready", "ms",
			name+"idle, resident", "MiB", name+"idle, anonymous", "MiB", name+"idle, processor time a second", "ms", name+"idle, model calls", "")
	}
	add(manyTurns, "API, 32 clients, turns a second", "", "API, 32 clients, processor time a turn", "ms",
		"API, resident after 10,000 turns", "MiB", "API, resident after 50,000 turns", "MiB")
	add(scheduled, "cron, 1,000 idle jobs, processor time a second", "ms", "cron, slot to first request among those, worst of 10", "ms")
	add(webhooks, "webhook, request to its 202", "ms", "webhook, request to the model having it", "ms")
	add(slowTurns, "API, 500 slow conversations, peak resident", "MiB")
	return all
}

// idle leaves out the first start, in which a program sets its home up.
func idle(p program, profiles int) ([]float64, error) {
	d, err := installDaemon(p, profiles)
	if err != nil {
		return nil, err
	}
	defer d.remove()
	var starts []time.Duration
	for range 10 {
		d.stop()
		took, err := d.start()
		if err != nil {
			return nil, err
		}
		starts = append(starts, took)
	}
	time.Sleep(2 * time.Second)
	before := d.processorTime()
	time.Sleep(idleWatch)
	used := (d.processorTime() - before).Seconds() * 1000 / idleWatch.Seconds()
	resident, err := d.memory("VmRSS")
	anonymous, _ := d.memory("RssAnon")
	return []float64{medianMillis(starts[1:]), resident, anonymous, used, float64(d.model.calls.Load())}, err
}

// underLoad starts our gateway, and gives it a client.
func underLoad(p program, hold func()) (*daemon, *http.Client, error) {
	if !p.ours {
		return nil, nil, errNotApplicable
	}
	d, err := installDaemon(p, 1)
	if err != nil {
		return nil, nil, err
	}
	d.model.hold = hold
	if _, err := d.start(); err != nil {
		d.remove()
		return nil, nil, err
	}
	return d, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: slowClients}}, nil
}

// converse is a stateless client's chat. It fails unless every reply is right, and from the same session.
func (d *daemon) converse(client *http.Client, chat int64, stream bool) error {
	type message struct {
		Role    string `json:"role"`
		Content string `json:"content"`
	}
	asked := struct {
		Messages []message `json:"messages"`
		Stream   bool      `json:"stream"`
	}{Stream: stream}
	var session string
	for i := range turnsPerChat {
		asked.Messages = append(asked.Messages, message{"user", fmt.Sprintf("Question %d about server %d: how full are its disks?", i, chat)})
		body, _ := json.Marshal(asked)
		request, _ := http.NewRequest(http.MethodPost, d.url("/v1/chat/completions"), bytes.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+apiKey)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		reply, err := io.ReadAll(response.Body)
		response.Body.Close()
		id := response.Header.Get("X-Hermes-Session-Id")
		var text string
		for _, piece := range strings.Split(string(reply), `"content":"`)[1:] {
			piece, _, _ = strings.Cut(piece, `"`)
			text += piece
		}
		if err != nil || text != answer || strings.Contains(string(reply), `"error"`) || i > 0 && id != session {
			return errors.Join(fmt.Errorf("in session %q after %q, the reply was %.300s", id, session, reply), err)
		}
		session, asked.Messages = id, append(asked.Messages, message{"assistant", answer})
	}
	return nil
}

func inParallel(clients int, work func() error) error {
	errs := make([]error, clients)
	var all sync.WaitGroup
	for i := range errs {
		all.Go(func() { errs[i] = work() })
	}
	all.Wait()
	return cmp.Or(errs...)
}

func manyTurns(p program) ([]float64, error) {
	d, client, err := underLoad(p, nil)
	if err != nil {
		return nil, err
	}
	defer d.remove()
	var resident []float64
	var first int64
	began, before := time.Now(), d.processorTime()
	for _, last := range []int64{10_000 / turnsPerChat, 50_000 / turnsPerChat} {
		var taken atomic.Int64
		taken.Store(first)
		err := inParallel(apiClients, func() (err error) {
			for chat := taken.Add(1); chat <= last && err == nil; chat = taken.Add(1) {
				err = d.converse(client, chat, chat%2 == 0)
			}
			return err
		})
		now, unread := d.memory("VmRSS")
		if err != nil || unread != nil {
			return nil, errors.Join(err, unread)
		}
		first, resident = last, append(resident, now)
	}
	turns := float64(first * turnsPerChat)
	return append([]float64{turns / time.Since(began).Seconds(), (d.processorTime() - before).Seconds() * 1000 / turns}, resident...), nil
}

// slowTurns has the model stop in the middle of each reply until all 500 are that far, and a second more.
func slowTurns(p program) ([]float64, error) {
	var arrived atomic.Int64
	var late atomic.Bool
	d, client, err := underLoad(p, func() {
		full := (arrived.Add(1) + slowClients - 1) / slowClients * slowClients
		for deadline := time.Now().Add(time.Minute); arrived.Load() < full && !late.Load(); time.Sleep(100 * time.Millisecond) {
			late.CompareAndSwap(false, time.Now().After(deadline))
		}
		time.Sleep(time.Second)
	})
	if err != nil {
		return nil, err
	}
	defer d.remove()
	var chats atomic.Int64
	if err := inParallel(slowClients, func() error { return d.converse(client, chats.Add(1), true) }); err != nil {
		return nil, err
	} else if late.Load() {
		return nil, errors.New("the turns did not all run at once")
	}
	peak, err := d.memory("VmHWM")
	return []float64{peak}, err
}
