package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"paymentwebhooks"
)

const (
	newSecret = "whsec_bmV3"
	oldSecret = "whsec_b2xk"
	captured  = `"type":"payment.captured"`
)

type fixture struct {
	*testing.T
	receiver *receiver
	server   *httptest.Server
	effects  atomic.Int32
	broken   atomic.Bool
}

func start(t *testing.T) *fixture {
	f := &fixture{T: t}
	f.receiver = newReceiver(newSecret+", "+oldSecret+",", t.TempDir(), func(*paymentwebhooks.Event) error {
		if f.broken.Load() {
			return errors.New("broken")
		}
		f.effects.Add(1)
		return nil
	})
	f.server = httptest.NewServer(f.receiver)
	t.Cleanup(f.server.Close)
	return f
}

func (f *fixture) post(fields, secret string, want int) {
	f.Helper()
	body := fmt.Appendf(nil, `{"id":"6f1c2a9e-3b4d-4c5e-8f70-1a2b3c4d5e6f",%s}`, fields)
	request, _ := http.NewRequest(http.MethodPost, f.server.URL, bytes.NewReader(body))
	request.Header, _ = paymentwebhooks.Sign(body, paymentwebhooks.Secret{Value: secret})
	response, err := f.server.Client().Do(request)
	if err != nil {
		f.Error(err)
		return
	}
	defer response.Body.Close()
	if response.StatusCode != want {
		f.Errorf("got status %d, want %d", response.StatusCode, want)
	}
}

func (f *fixture) wantEffects(want int32) {
	f.Helper()
	if got := f.effects.Load(); got != want {
		f.Errorf("got %d effects, want %d", got, want)
	}
}

func TestConcurrentAndLaterDuplicatesHaveOneEffect(t *testing.T) {
	f := start(t)
	var senders sync.WaitGroup
	for range 8 {
		senders.Add(1)
		go func() {
			defer senders.Done()
			f.post(captured, newSecret, 204)
		}()
	}
	senders.Wait()
	f.post(captured, newSecret, 204)
	f.wantEffects(1)
}

func TestAFailedEffectForgetsTheIDSoThatTheRetryWorks(t *testing.T) {
	f := start(t)
	f.broken.Store(true)
	f.post(captured, newSecret, 500)
	f.broken.Store(false)
	f.post(captured, newSecret, 204)
	f.wantEffects(1)
}

func TestOnlyRealEventsOfKnownTypesUnderAListedSecretAreActedOn(t *testing.T) {
	f := start(t)
	f.post(captured+`,"test":true`, newSecret, 204)
	f.post(`"type":"refund.created"`, newSecret, 204)
	f.post(captured, "whsec_b3RoZXI=", 400)
	f.wantEffects(0)
	f.post(`"type":"payment.failed"`, oldSecret, 204)
	f.wantEffects(1)
}

func TestIDsAreKeptFor61Days(t *testing.T) {
	f := start(t)
	for _, step := range []struct{ day, effects int32 }{{0, 1}, {60, 1}, {62, 2}} {
		now := time.Now().AddDate(0, 0, int(step.day))
		if err := f.receiver.forgetOldIDs(now); err != nil {
			t.Fatal(err)
		}
		f.post(captured, newSecret, 204)
		f.wantEffects(step.effects)
	}
}
