/* Network addresses, and what a descriptor refers to. */
#include "format/words.h"

#include <arpa/inet.h>

#include "record/request.h"

void format_ip_address(struct text *text, const uint8_t *bytes, size_t length)
{
    char buffer[INET6_ADDRSTRLEN];

    if (length == sizeof(struct in_addr)) {
        for (size_t i = 0; i < length; i++) {
            if (i)
                text_add_char(text, '.');
            text_add_unsigned(text, bytes[i]);
        }
    } else if (length == sizeof(struct in6_addr)) {
        text_add(text, inet_ntop(AF_INET6, bytes, buffer, sizeof(buffer)));
    } else {
        text_add_hex_bytes(text, bytes, length);
    }
}

void format_endpoint(struct text *text, uint16_t family, const uint8_t *address, uint16_t port)
{
    if (family == AF_INET6) {
        text_add_char(text, '[');
        format_ip_address(text, address, sizeof(struct in6_addr));
        text_add_char(text, ']');
    } else {
        format_ip_address(text, address, sizeof(struct in_addr));
    }
    text_add_char(text, ':');
    text_add_unsigned(text, port);
}

static void add_socket(struct text *text, const struct decoded_descriptor *descriptor)
{
    static const struct socket_info unknown;
    const struct socket_info *socket = descriptor->socket ? descriptor->socket : &unknown;
    size_t name_length = strnlen(socket->protocol_name, sizeof(socket->protocol_name));

    if (name_length)
        text_add_bytes(text, socket->protocol_name, name_length);
    else
        text_add(text, "socket");
    text_add_char(text, ':');
    if ((socket->family == AF_INET || socket->family == AF_INET6) && socket->local_port) {
        format_endpoint(text, socket->family, socket->local_address, socket->local_port);
        if (socket->remote_port) {
            text_add(text, "->");
            format_endpoint(text, socket->family, socket->remote_address, socket->remote_port);
        }
    } else if (descriptor->text_length) {
        text_add_bytes(text, descriptor->text[0] ? descriptor->text : "@", 1);
        text_add_bytes(text, descriptor->text + 1, descriptor->text_length - 1);
    } else {
        text_add_unsigned(text, descriptor->info.inode);
        if (socket->family == AF_UNIX && socket->peer) {
            text_add(text, "->");
            text_add_unsigned(text, socket->peer);
        }
    }
}

void format_descriptor_number(struct text *text, const struct value *value)
{
    uint64_t fd = value->raw;

    if (UNLIKELY(value->flags & VALUE_OF_RING)) {
        if (fd == UNKNOWN_DESCRIPTOR)
            return text_add_char(text, '?');
        text_add(text, "fixed:");
        fd -= FIRST_FIXED_FILE;
    }
    text_add_signed(text, (int64_t)fd);
}

void format_descriptor(struct text *text, const struct decoded_descriptor *descriptor)
{
    const struct descriptor_info *info = &descriptor->info;

    if (info->process) {
        text_add(text, "pid:");
        text_add_unsigned(text, info->process);
    } else if (info->kind == DESCRIPTOR_SOCKET) {
        add_socket(text, descriptor);
    } else if (info->kind == DESCRIPTOR_PIPE) {
        text_add(text, "pipe:");
        text_add_unsigned(text, info->inode);
    } else {
        if (info->kind == DESCRIPTOR_ANONYMOUS)
            text_add(text, "anon_inode:");
        if (info->flags & DESCRIPTOR_CUT)
            text_add(text, "...");
        text_add_bytes(text, descriptor->text, descriptor->text_length);
        if (info->kind == DESCRIPTOR_NAMESPACE) {
            text_add_char(text, ':');
            text_add_unsigned(text, info->inode);
        }
        if (info->flags & DESCRIPTOR_DELETED)
            text_add(text, " (deleted)");
    }
}
