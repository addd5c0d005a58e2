// Makes the calls that `testbed/stock_clients.py` asks for, with Go's net/http as it comes.
package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

func main() {
	for calls := bufio.NewScanner(os.Stdin); calls.Scan(); {
		call := strings.Fields(calls.Text())
		method, url, key, sending := call[0], call[1], call[2], call[3]
		request := must(http.NewRequest(method, url, bytes.NewReader(must(os.ReadFile("request")))))
		request.Header.Set("Authorization", "Bearer "+key)
		switch sending {
		case "chunked":
			request.ContentLength = -1
		case "expect":
			request.Header.Set("Expect", "100-continue")
		}
		response := must(http.DefaultClient.Do(request))
		answer := must(os.Create("answer"))
		must(io.Copy(answer, response.Body))
		response.Body.Close()
		answer.Close()
		fmt.Println(response.StatusCode)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
