# Makes the calls that `testbed/stock_clients.py` asks for, with curl. The arguments go to curl.
set -eu
while read -r method url key sending; do
  options=(--request "$method" --header "Authorization: Bearer $key")
  [[ ! -s request ]] || options+=(--data-binary @request)
  case $sending in
    chunked) options+=(--header "Transfer-Encoding: chunked") ;;
    expect) options+=(--header "Expect: 100-continue") ;;
  esac
  : >answer
  curl --silent --show-error --output answer --write-out '%{http_code}\n' "$@" "${options[@]}" "$url"
done
