#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace ckpt::testing {

struct Request {
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;
};

struct Reply {
  int status = 200;
  std::map<std::string, std::string> headers{};
  std::string body{};
  size_t hang_up_after = std::string::npos;  ///< Bytes of the body.
};

/// An HTTP server on a free loopback port, which answers one request at a time.
class MockServer {
 public:
  using Handler = std::function<Reply(const Request&)>;

  explicit MockServer(Handler handler);
  ~MockServer();
  MockServer(const MockServer&) = delete;
  MockServer& operator=(const MockServer&) = delete;

  const std::string& url() const { return url_; }
  void set_handler(Handler handler);

  /// The requests since the last call.
  std::vector<Request> take_requests();

 private:
  void answer(int connection);

  int listener_;
  std::string url_;
  std::mutex mutex_;
  Handler handler_;
  std::vector<Request> requests_;
  std::thread thread_;
};

}  // namespace ckpt::testing
