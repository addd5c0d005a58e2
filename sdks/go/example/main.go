// Example is a net/http receiver that acts on each event once.
//
//	WEBHOOK_SECRETS=whsec_… go run ./example
//
// It keeps a file for each id in RECEIVER_FOLDER. If your effect is in a database, insert the id
// there instead, under a unique constraint and in the same transaction.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"paymentwebhooks"
)

const (
	maxBodyBytes = 1 << 20
	keepIDs      = 61 * 24 * time.Hour // The service sends nothing older than 60 days.
)

var handledTypes = map[string]bool{"payment.captured": true, "payment.failed": true}

type receiver struct {
	secrets []paymentwebhooks.Secret
	act     func(*paymentwebhooks.Event) error
	folder  string
	mutex   sync.Mutex
}

func newReceiver(secrets, folder string, act func(*paymentwebhooks.Event) error) *receiver {
	r := &receiver{act: act, folder: folder}
	for _, value := range strings.Split(secrets, ",") {
		if strings.TrimSpace(value) != "" {
			r.secrets = append(r.secrets, paymentwebhooks.Secret{Value: value})
		}
	}
	return r
}

func (r *receiver) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(response, request.Body, maxBodyBytes))
	if err != nil {
		response.WriteHeader(http.StatusBadRequest)
		return
	}
	event, err := paymentwebhooks.Verify(body, request.Header, r.secrets...)
	if err != nil {
		log.Printf("refused %v", err)
		// Not 401, which would end the retries while you put a wrong secret right.
		response.WriteHeader(http.StatusBadRequest)
		return
	}
	if !event.Test && handledTypes[event.Type] {
		if err := r.actOnce(event); err != nil {
			log.Printf("failed %s: %v", event.ID, err)
			response.WriteHeader(http.StatusInternalServerError)
			return
		}
	}
	response.WriteHeader(http.StatusNoContent)
}

// actOnce holds the lock while acting: a duplicate must not get 2xx while the first can still fail.
func (r *receiver) actOnce(event *paymentwebhooks.Event) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	file := filepath.Join(r.folder, event.ID+".handled")
	if _, err := os.Stat(file); !errors.Is(err, fs.ErrNotExist) {
		return err // It is nil for a duplicate.
	}
	if err := r.act(event); err != nil {
		return err
	}
	return os.WriteFile(file, nil, 0o600)
}

func (r *receiver) forgetOldIDs(now time.Time) error {
	files, err := os.ReadDir(r.folder)
	for _, file := range files {
		info, statErr := file.Info()
		if statErr == nil && filepath.Ext(file.Name()) == ".handled" && now.Sub(info.ModTime()) > keepIDs {
			err = errors.Join(err, os.Remove(filepath.Join(r.folder, file.Name())))
		}
	}
	return err
}

func main() {
	log.SetFlags(0)
	folder := cmp.Or(os.Getenv("RECEIVER_FOLDER"), "handled-events")
	receiver := newReceiver(os.Getenv("WEBHOOK_SECRETS"), folder, func(event *paymentwebhooks.Event) error {
		_, err := fmt.Println("handled", event.ID, event.Type)
		return err
	})
	if len(receiver.secrets) == 0 {
		log.Fatal("Set WEBHOOK_SECRETS to the endpoint's secret, or to several with commas between.")
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		log.Fatal(err)
	}
	go func() {
		for ; ; time.Sleep(24 * time.Hour) {
			if err := receiver.forgetOldIDs(time.Now()); err != nil {
				log.Print(err)
			}
		}
	}()

	address := cmp.Or(os.Getenv("BIND_ADDRESS"), "127.0.0.1")
	listener, err := net.Listen("tcp", net.JoinHostPort(address, cmp.Or(os.Getenv("PORT"), "8080")))
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on %s port %d", address, listener.Addr().(*net.TCPAddr).Port)

	http.Handle("POST /webhooks", receiver)
	server := &http.Server{ReadTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	log.Fatal(server.Serve(listener))
}
