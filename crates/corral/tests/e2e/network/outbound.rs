//! A company's outbound proxy.

use std::net::SocketAddr;

use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    sync::mpsc,
};

use super::*;

/// Leads everything to one upstream, and reports the first line of each request.
async fn proxy(listener: TcpListener, [tls, plain]: [SocketAddr; 2], asked: mpsc::Sender<String>) {
    while let Ok((client, _)) = listener.accept().await {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while !head.ends_with("\r\n\r\n") {
            client.read_line(&mut head).await.unwrap();
        }
        // me:made-up
        assert!(head.contains("Basic bWU6bWFkZS11cA=="), "{head}");
        asked.send(head.lines().next().unwrap().into()).await.unwrap();
        let mut upstream =
            TcpStream::connect(if head.starts_with("CONNECT") { tls } else { plain }).await.unwrap();
        match head.starts_with("CONNECT") {
            true => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap(),
            false => upstream.write_all(head.as_bytes()).await.unwrap(),
        }
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut upstream).await });
    }
}

#[tokio::test]
async fn every_kind_of_connection_goes_through_the_proxy_in_the_config_or_the_environment() {
    let upstream = Upstream::start(&HOSTS, Router::new());
    let (listener, (report, mut asked)) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), mpsc::channel(8));
    let url = format!("http://me:made-up@{}", listener.local_addr().unwrap());
    tokio::spawn(proxy(listener, [upstream.tls, upstream.plain], report));

    let trusting = || {
        let setup = setup().config("[gateway]\nupstream_ca = \"ca.pem\"");
        std::fs::write(setup.root().join("ca.pem"), &upstream.authority).unwrap();
        setup
    };
    for setup in [
        trusting().config(&format!("proxy = \"{url}\"\nno_proxy = [\"www.api.test\"]")),
        trusting().env("HTTPS_PROXY", &url).env("http_proxy", &url).env("NO_PROXY", "www.api.test"),
    ] {
        let host = setup.start();
        let network = json!({"publicWeb": true, "allow": [{"host": "api.test"}]});
        let sandbox = host.create_sandbox(json!({ "network": network })).await;
        for (url, request) in [
            ("https://api.test/echo", "CONNECT api.test:443 HTTP/1.1"),
            ("https://other.test/echo", "CONNECT other.test:443 HTTP/1.1"),
            ("http://other.test/echo", "GET http://other.test/echo HTTP/1.1"),
        ] {
            echo(&sandbox, url).await;
            assert_eq!(asked.recv().await.unwrap(), request);
        }
        expect(&sandbox, "https://www.api.test/echo", 502, "cannot resolve").await;
    }
}
