#include "hub/mock_server.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>
#include <utility>

#include "base/text.h"

namespace ckpt::testing {
namespace {

/// Empty at the blank line that ends the headers.
std::string read_line(int connection) {
  std::string line;
  for (char letter = 0; ::read(connection, &letter, 1) == 1 && letter != '\n';) {
    if (letter != '\r') line += letter;
  }
  return line;
}

Request read_request(int connection) {
  Request request;
  std::istringstream(read_line(connection)) >> request.method >> request.path;
  for (std::string line = read_line(connection); !line.empty(); line = read_line(connection)) {
    const size_t colon = line.find(": ");
    request.headers[line.substr(0, colon)] = line.substr(colon + 2);
  }
  return request;
}

}  // namespace

MockServer::MockServer(Handler handler) : listener_(::socket(AF_INET, SOCK_STREAM, 0)), handler_(std::move(handler)) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (::bind(listener_, generic, size) != 0 || ::listen(listener_, SOMAXCONN) != 0 ||
      ::getsockname(listener_, generic, &size) != 0) {
    throw std::runtime_error("cannot listen on the loopback device");
  }
  url_ = concat("http://127.0.0.1:", ntohs(address.sin_port));
  thread_ = std::thread([this] {
    for (int connection = 0; (connection = ::accept(listener_, nullptr, nullptr)) >= 0; ::close(connection)) {
      answer(connection);
    }
  });
}

MockServer::~MockServer() {
  ::shutdown(listener_, SHUT_RDWR);  // Wakes accept().
  thread_.join();
  ::close(listener_);
}

void MockServer::set_handler(Handler handler) {
  const std::scoped_lock lock(mutex_);
  handler_ = std::move(handler);
}

std::vector<Request> MockServer::take_requests() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(requests_, {});
}

void MockServer::answer(int connection) {
  const Request request = read_request(connection);
  const std::scoped_lock lock(mutex_);
  requests_.push_back(request);
  const Reply reply = handler_(request);
  std::string text =
      concat("HTTP/1.1 ", reply.status, " Mock\r\nConnection: close\r\nContent-Length: ", reply.body.size(), "\r\n");
  for (const auto& [name, value] : reply.headers) text += concat(name, ": ", value, "\r\n");
  text += "\r\n";
  if (request.method == "GET") text += reply.body.substr(0, reply.hang_up_after);
  ::send(connection, text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace ckpt::testing
