"""The requests of drivers in weft's own formats. tests/differential compares them with strace's."""

import json

import jsonschema

import support

SUCCEEDING = ["-e", "ioctl", "--inject", "ioctl:retval=8"]
LINEAR = 'target_type: "linear", string: "/dev/loop0 0"}'
# A part of each line.
PARTS = [
    "EVIOCGBIT(EV_KEY, 96), arg: [ESC, A])",
    "EVIOCGABS(ABS_Y), arg: {value: 5, minimum: -127, maximum: 127, fuzz: 1, flat: 2, resolution: 3}",
    LINEAR + ', {sector_start: 8, length: 8, target_type: "zero", string: ""}, {sector_start: 16, ',
    '"zero", string: ""}, {sector_start: 16, length: 8, status: 0, target_type: "error", string: ""}]',
    LINEAR + ", ...]}, returned: {",
    "type: ROOT_ITEM_KEY, len: 3}, {transid: 8, objectid: 257, offset: 1, type: ROOT_BACKREF_KEY, ",
    'DRM_IOCTL_VERSION, arg: {version_major: 1, version_minor: 0, version_patchlevel: 0, name_len: 4, name: "vkms"',
    "{height: 480, width: 640, bpp: 32, flags: 0, handle: 1, pitch: 2560, size: 1228800}",
    "DRM_IOCTL_SYNCOBJ_WAIT, arg: {handles: [3, 4], timeout_nsec: 1000, count_handles: 2, flags: WAIT_ALL",
    "{type: VIDEO_CAPTURE, fmt: {pix: {width: 640, height: 480, pixelformat: YUYV, ",
    "KVM_IRQ_LINE, arg: {irq: 4, level: 1}",
    "KVM_GET_ONE_REG, arg: {id: 0x30000000000002, addr: 0x1234}",
    "UFFDIO_API, arg: {api: 0xaa, features: 0, ioctls: 1<<_UFFDIO_API}",
]


@support.needs_root
class Drivers(support.Case):
    def check(self, lines):
        self.assertEqual(len(lines), len(PARTS))
        for line, part in zip(lines, PARTS):
            self.assertIn(part, line)

    def test_both_word_sizes(self):
        for bits in (64, 32):
            self.check(self.trace(*SUCCEEDING, "-v", support.program("driver_requests_anyabi", bits)))

    def test_a_recording(self):
        data = self.dir / "requests.data"
        self.command(support.TRACE, "record", "-o", data, *SUCCEEDING, "-v", support.program("driver_requests_anyabi"))
        self.check(self.trace("-v", "-i", data))

    def test_json(self):
        calls = self.trace_json(*SUCCEEDING, "-v", support.program("driver_requests_anyabi"))
        schema = json.loads((support.ROOT / "docs/json.schema.json").read_text())
        validator = jsonschema.Draft202012Validator(schema)
        for call in calls:
            validator.validate(call)
        self.assertEqual(calls[0]["args"]["arg"], ["KEY_ESC", "KEY_A"])
        targets = calls[3]["args"]["returned"]["dm_target_spec"]
        self.assertEqual([target["target_type"] for target in targets], ["linear", "zero", "error"])

    def test_the_strace_format_has_no_more_than_strace(self):
        lines = self.weft("strace", "-e", "ioctl", support.program("driver_requests_anyabi")).stderr
        self.assertRegex(lines, r"\(-1, DRM_IOCTL_MODE_CREATE_DUMB, 0x\w+\)")
        self.assertRegex(lines, r"\(-1, _IOC\(_IOC_READ\|_IOC_WRITE, 0x64, 0xc3, 0x20\), 0x\w+\)")
