// Sockets and HTTP. It is one file because each that includes Beast is slow to compile.
#include "ridgeline/server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <list>
#include <thread>

#include "base/check.h"
#include "base/default_threads.h"
#include "serve/service.h"

namespace ridgeline {
namespace serve {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Clock = std::chrono::steady_clock;
using ErrorCode = boost::system::error_code;

constexpr size_t kMostHeaderBytes = 16384;
constexpr size_t kReadBytes = 16384;
// Closing with unread input would reset the connection, and lose the answer.
constexpr auto kLingerTime = std::chrono::seconds(1);
constexpr auto kSweepTime = std::chrono::milliseconds(100);

class Connection;

// One thread, and the connections that it serves.
struct Loop {
  asio::io_context context{1};
  asio::steady_timer sweeper{context};
  std::list<Connection*> connections;
};

struct Shared {
  const ServerOptions options;
  Service service{options};
  std::atomic<size_t> held_bytes = 0;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Tcp::socket socket, Loop& loop, Shared& shared, bool is_surplus)
      : socket_(std::move(socket)),
        loop_(loop),
        shared_(shared),
        place_(loop.connections.insert(loop.connections.end(), this)),
        is_surplus_(is_surplus) {
    ErrorCode ignored;
    socket_.set_option(Tcp::no_delay(true), ignored);
    buffer_.reserve(kReadBytes);
  }
  Connection(const Connection&) = delete;
  ~Connection() {
    Hold(0);
    loop_.connections.erase(place_);
    --shared_.service.connections;
  }

  void ReadRequest() {
    parser_.emplace();
    parser_->header_limit(kMostHeaderBytes);
    parser_->body_limit(shared_.options.max_body_bytes);
    Allow(is_surplus_ ? kLingerTime : Timeout());
    http::async_read_header(socket_, buffer_, *parser_, Then(&Connection::OnHeader));
  }

  // Ends it if it is overdue, or idle while the server drains.
  void Sweep(Clock::time_point now) {
    ErrorCode ignored;
    const bool is_idle = parser_ && !parser_->got_some() && buffer_.size() == 0;
    if (now > deadline_ ||
        (shared_.service.is_draining && is_idle && socket_.available(ignored) == 0))
      socket_.close(ignored);
  }

 private:
  using Step = void (Connection::*)(ErrorCode);
  struct Continuation {
    void operator()(ErrorCode error, size_t /*bytes*/) const { (*self.*step)(error); }

    std::shared_ptr<Connection> self;
    Step step;
  };

  Continuation Then(Step step) { return {shared_from_this(), step}; }
  void Allow(Clock::duration time) { deadline_ = Clock::now() + time; }
  Clock::duration Timeout() const {
    return std::chrono::round<Clock::duration>(
        std::chrono::duration<double>(shared_.options.timeout_seconds));
  }

  // Whether all connections together are within the limit. One alone always is.
  bool Hold(size_t bytes) {
    const size_t total = shared_.held_bytes += bytes - std::exchange(held_bytes_, bytes);
    return total <= shared_.options.max_held_bytes || total == bytes || bytes == 0;
  }

  Question Asked() const {
    const auto& request = parser_->get();
    const auto text = [](auto view) { return std::string_view(view.data(), view.size()); };
    return {text(request.method_string()),
            text(request.target()),
            text(request[http::field::host]),
            text(request[http::field::authorization]),
            text(request[http::field::content_encoding]),
            text(request["Inference-Header-Content-Length"]),
            request.body()};
  }

  void OnReadError(ErrorCode error) {
    if (error == http::error::body_limit) {
      Refuse(
          Failure(413, fmt::format("a body has at most {} bytes", shared_.options.max_body_bytes)));
    } else if (error == http::error::header_limit || error == http::error::buffer_overflow) {
      Refuse(Failure(431, fmt::format("the headers have at most {} bytes", kMostHeaderBytes)));
    } else if (error.category() == make_error_code(http::error::bad_target).category() &&
               error != http::error::end_of_stream) {
      Refuse(Failure(400, "this is not valid HTTP: " + error.message()));
    }
  }

  void OnHeader(ErrorCode error) {
    if (error) return OnReadError(error);
    if (is_surplus_) return Refuse(Failure(503, "there are too many connections"));
    if (std::optional<Answer> refusal = shared_.service.Screen(Asked()))
      return Refuse(*std::move(refusal));
    Allow(Timeout());
    if (!boost::beast::iequals(parser_->get()[http::field::expect], "100-continue"))
      return OnBody({});
    head_ = "HTTP/1.1 100 Continue\r\n\r\n";
    asio::async_write(socket_, asio::buffer(head_), Then(&Connection::OnBody));
  }

  void OnBody(ErrorCode error) {
    // What has arrived already needs no turn of the loop.
    if (!error && !parser_->is_done() && buffer_.size() > 0) {
      parser_->eager(true);
      buffer_.consume(parser_->put(buffer_.data(), error));
      if (error == http::error::need_more) error = {};
    }
    if (error) return OnReadError(error);
    if (!Hold(parser_->get().body().size()))
      return Refuse(Failure(503, "too many bytes are in flight"));
    if (!parser_->is_done()) {
      buffer_.reserve(4 * kReadBytes);
      return http::async_read_some(socket_, buffer_, *parser_, Then(&Connection::OnBody));
    }
    deadline_ = Clock::time_point::max();
    call_.on_finish = [self = shared_from_this()]() mutable {
      asio::io_context& context = self->loop_.context;
      asio::post(context, [owned = std::move(self)] {
        owned->Send(owned->shared_.service.Finish(owned->call_));
      });
    };
    if (std::optional<Answer> answer = shared_.service.Begin(Asked(), call_)) {
      call_.on_finish = nullptr;
      Send(*std::move(answer));
    }
  }

  void Refuse(Answer answer) {
    shared_.service.metrics().CountRefusal(answer.status);
    parser_.reset();
    Send(std::move(answer));
  }

  void Send(Answer answer) {
    stays_open_ = parser_ && parser_->keep_alive() && !shared_.service.is_draining;
    const bool is_head = parser_ && parser_->get().method() == http::verb::head;
    parser_.reset();
    if (!Hold(answer.body.size()) && answer.body.size() > kReadBytes) {
      Hold(0);
      answer = Failure(503, "too many bytes are in flight");
    }
    body_ = std::move(answer.body);
    const auto reason = http::obsolete_reason(static_cast<http::status>(answer.status));
    head_ = fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n",
        answer.status, std::string_view(reason.data(), reason.size()), answer.type, body_.size(),
        stays_open_ ? "keep-alive" : "close");
    if (answer.json_length)
      head_ += fmt::format("Inference-Header-Content-Length: {}\r\n", *answer.json_length);
    if (answer.status == 401) head_ += "WWW-Authenticate: Bearer\r\n";
    if (answer.status == 503) head_ += "Retry-After: 1\r\n";
    head_ += "\r\n";
    Allow(Timeout());
    asio::async_write(
        socket_, std::array{asio::buffer(head_), asio::buffer(body_, is_head ? 0 : body_.size())},
        Then(&Connection::OnSent));
  }

  void OnSent(ErrorCode error) {
    std::string().swap(body_);
    Hold(0);
    if (error) return;
    if (stays_open_) return ReadRequest();
    socket_.shutdown(Tcp::socket::shutdown_send, error);
    Allow(kLingerTime);
    Linger(error);
  }

  void Linger(ErrorCode error) {
    buffer_.clear();
    if (!error) socket_.async_read_some(buffer_.prepare(kReadBytes), Then(&Connection::Linger));
  }

  Tcp::socket socket_;
  Loop& loop_;
  Shared& shared_;
  std::list<Connection*>::iterator place_;
  bool is_surplus_;  // Whether it is there only to be refused.
  bool stays_open_ = true;
  Clock::time_point deadline_;
  size_t held_bytes_ = 0;
  boost::beast::flat_buffer buffer_{4 * kReadBytes};  // That bounds a chunk's header too.
  std::optional<http::request_parser<http::string_body>> parser_;
  Call call_;
  std::string head_;
  std::string body_;
};

Tcp::endpoint EndpointOf(const ServerOptions& options) {
  ErrorCode error;
  const auto address =
      asio::ip::make_address(options.address == "localhost" ? "127.0.0.1" : options.address, error);
  RIDGELINE_REQUIRE(!error, "'{}' is not an IP address", options.address);
  RIDGELINE_REQUIRE(
      address.is_loopback() || !options.token.empty() || options.allow_unauthenticated,
      "listening on {} needs --token-file or RIDGELINE_TOKEN, or else --allow-unauthenticated",
      options.address);
  RIDGELINE_REQUIRE(options.max_connections >= 1 && options.queue_depth >= 1 &&
                        options.io_threads >= 0 && options.timeout_seconds > 0 &&
                        options.timeout_seconds <= 1e6,
                    "the limits must be positive, and the timeout at most a million seconds");
  return {address, options.port};
}

}  // namespace
}  // namespace serve

using serve::ErrorCode;
using serve::Loop;
using serve::Tcp;

class Server::Impl {
 public:
  explicit Impl(const ServerOptions& options)
      : endpoint_(serve::EndpointOf(options)),
        loops_(options.io_threads > 0 ? options.io_threads : (DefaultThreads() + 3) / 4),
        shared_{options} {
    try {
      acceptor_ = Tcp::acceptor(loops_[0].context, endpoint_);
      endpoint_ = acceptor_.local_endpoint();
    } catch (const boost::system::system_error& error) {
      ThrowInvalid("cannot listen on {}: {}", Url(), error.code().message());
    }
    if (!options.stop_on_signals) return;
    signals_.add(SIGTERM);
    signals_.add(SIGINT);
    signals_.async_wait([this](ErrorCode /*error*/, int /*signal*/) { Stop(); });
  }

  std::string Url() const {
    return fmt::format(
        fmt::runtime(endpoint_.address().is_v6() ? "http://[{}]:{}" : "http://{}:{}"),
        endpoint_.address().to_string(), endpoint_.port());
  }

  void Run() {
    Accept();
    std::vector<std::jthread> threads;
    for (Loop& loop : loops_) Sweep(loop);
    for (size_t i = 1; i < loops_.size(); ++i) threads.emplace_back([this, i] { Turn(loops_[i]); });
    Turn(loops_[0]);
  }

  // A second signal ends the process.
  void Stop() {
    boost::asio::post(loops_[0].context, [this] {
      ErrorCode ignored;
      signals_.clear(ignored);
      signals_.cancel(ignored);
      acceptor_.close(ignored);
      shared_.service.is_draining = true;
    });
  }

 private:
  static void Turn(Loop& loop) {
    while (!loop.context.stopped()) {
      try {
        loop.context.run();
      } catch (const std::bad_alloc&) {
        continue;  // Only the connection that ran out is lost.
      }
    }
  }

  // Beyond the limit, a few more are taken to be told so. The rest wait in the system's backlog.
  void Accept() {
    constexpr int kSurplus = 16;
    is_accepting_ = acceptor_.is_open() &&
                    shared_.service.connections - kSurplus < shared_.options.max_connections;
    if (!is_accepting_) return;
    Loop& loop = loops_[next_loop_++ % loops_.size()];
    acceptor_.async_accept(
        loop.context.get_executor(), [this, &loop](ErrorCode error, auto socket) {
          is_accepting_ = false;
          if (error || shared_.service.is_draining) return;
          const bool is_surplus = ++shared_.service.connections > shared_.options.max_connections;
          boost::asio::post(loop.context, [this, &loop, is_surplus,
                                           owned = Tcp::socket(std::move(socket))]() mutable {
            std::make_shared<serve::Connection>(std::move(owned), loop, shared_, is_surplus)
                ->ReadRequest();
          });
          Accept();
        });
  }

  // Its timer also keeps the loop turning, until the last connection is gone.
  void Sweep(Loop& loop) {
    const auto now = serve::Clock::now();
    for (serve::Connection* connection : loop.connections) connection->Sweep(now);
    if (shared_.service.is_draining && shared_.service.connections == 0) return;
    if (&loop == &loops_[0] && !is_accepting_) Accept();
    loop.sweeper.expires_after(serve::kSweepTime);
    loop.sweeper.async_wait([this, &loop](ErrorCode /*error*/) { Sweep(loop); });
  }

  Tcp::endpoint endpoint_;
  std::deque<Loop> loops_;
  serve::Shared shared_;
  Tcp::acceptor acceptor_{loops_[0].context};
  boost::asio::signal_set signals_{loops_[0].context};
  size_t next_loop_ = 0;
  bool is_accepting_ = false;
};

Server::Server(const ServerOptions& options) : impl_(std::make_unique<Impl>(options)) {}
Server::~Server() = default;
std::string Server::Url() const { return impl_->Url(); }
void Server::Run() { impl_->Run(); }
void Server::Stop() { impl_->Stop(); }

}  // namespace ridgeline
