//! Which addresses belong to the public internet.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// What kind of address `ip` is, unless it is a public one.
pub fn non_public(ip: IpAddr) -> Option<&'static str> {
    match ip {
        IpAddr::V4(ip) => v4(ip),
        IpAddr::V6(ip) => v6(ip),
    }
}

fn v4(ip: Ipv4Addr) -> Option<&'static str> {
    Some(match ip.octets() {
        [127, ..] => "loopback",
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => "private",
        [169, 254, ..] => "link-local",
        [100, 64..=127, ..] => "carrier-grade NAT",
        // Azure serves a machine's configuration at this address of its public range.
        [168, 63, 129, 16] => "cloud metadata",
        [224..=239, ..] => "multicast",
        [0 | 240..=255, ..]
        | [192, 0, 0 | 2, _]
        | [192, 88, 99, _]
        | [198, 18..=19, ..]
        | [198, 51, 100, _]
        | [203, 0, 113, _] => "reserved",
        _ => return None,
    })
}

fn v6(ip: Ipv6Addr) -> Option<&'static str> {
    Some(match ip.segments() {
        [0, 0, 0, 0, 0, 0, 0, 1] => "loopback",
        [0, 0, 0, 0, 0, 0xffff, ..] => "IPv4-mapped",
        // On a network with only IPv6, NAT64 is the way to every IPv4 host.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => return v4(Ipv4Addr::from_bits(ip.to_bits() as u32)),
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => "private",
        [0xfe80..=0xfebf, ..] => "link-local",
        [0xff00..=0xffff, ..] => "multicast",
        // Teredo and 6to4 lead to IPv4 addresses of any kind; the rest are for documentation.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x2002, ..] | [0x3fff, 0..=0xfff, ..] => "reserved",
        [0x2000..=0x3fff, ..] => return None,
        _ => "reserved",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_that_is_not_public_is_named() {
        let ranges = [
            ("loopback", "127.0.0.1 127.255.255.254 ::1"),
            ("private", "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.1.1 fc00:: fd00:ec2::254"),
            ("link-local", "169.254.169.254 fe80::1 febf::1 64:ff9b::169.254.169.254"),
            ("carrier-grade NAT", "100.64.0.0 100.100.100.200 100.127.255.255"),
            ("IPv4-mapped", "::ffff:127.0.0.1 ::ffff:8.8.8.8"),
            ("cloud metadata", "168.63.129.16"),
            ("multicast", "224.0.0.1 ff02::1"),
            ("reserved", "0.0.0.0 255.255.255.255 192.0.0.192 198.18.0.1 :: ::10.0.0.1 2002:a00:1:: 2001::1"),
        ];
        for (kind, addresses) in ranges {
            for address in addresses.split(' ') {
                assert_eq!(non_public(address.parse().unwrap()), Some(kind), "{address}");
            }
        }
    }

    #[test]
    fn the_neighbours_of_those_ranges_are_public() {
        let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
                      169.253.255.255 192.169.0.0 223.255.255.255 2606:4700::1 64:ff9b::8.8.8.8";
        for address in public.split_whitespace() {
            assert_eq!(non_public(address.parse().unwrap()), None, "{address}");
        }
    }
}
