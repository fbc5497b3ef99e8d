package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/job/webhook"
)

// webhooks sends 200 signed events of 10 KB, each once the model has the one before.
func webhooks(p program) ([]float64, error) {
	const events, secret = 200, "the-secret-of-the-bench"
	asked := make(chan time.Time, events)
	d, client, err := underLoad(p, func() { asked <- time.Now() })
	if err != nil {
		return nil, err
	}
	defer d.remove()
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	spare.Close()
	settings := hermesConfig(d.model.URL+"/v1", "") +
		fmt.Sprintf("webhook: {enabled: true, port: %d, secret: %s, rate_limit: 1000, routes: {r: {deliver: log}}}\n", spare.Addr().(*net.TCPAddr).Port, secret)
	if err := os.WriteFile(filepath.Join(d.home, ".hermes/config.yaml"), []byte(settings), 0o600); err != nil {
		return nil, err
	}
	time.Sleep(3 * time.Second)
	var accepted, reached []time.Duration
	for i := range events {
		body := fmt.Sprintf(`{"number":%d,"body":%q}`, i, strings.Repeat("disk full ", 1000))
		request, _ := http.NewRequest(http.MethodPost, "http://"+spare.Addr().String()+"/webhooks/r", strings.NewReader(body))
		start := time.Now()
		webhook.Sign(request.Header, secret, []byte(body), start)
		response, err := client.Do(request)
		if err != nil {
			return nil, err
		} else if response.Body.Close(); response.StatusCode != http.StatusAccepted {
			return nil, fmt.Errorf("an event got %s", response.Status)
		}
		accepted = append(accepted, time.Since(start))
		select {
		case at := <-asked:
			reached = append(reached, at.Sub(start))
		case <-time.After(time.Minute):
			return nil, fmt.Errorf("an event never reached the model: %s", &d.output)
		}
	}
	return []float64{medianMillis(accepted), medianMillis(reached)}, nil
}
