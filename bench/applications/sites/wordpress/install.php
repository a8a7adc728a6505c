<?php
// Installs the WordPress in the working directory at the URL $argv[1], with the content on standard input.
define('WP_INSTALLING', true);
define('WP_SITEURL', $argv[1]);
$_SERVER['HTTP_HOST'] = parse_url(WP_SITEURL, PHP_URL_HOST);

// Without the sample posts and category, every post and category has its ID in the content.
function wp_install_defaults() {}
function wp_new_blog_notification() {}

require getcwd() . '/wp-load.php';
require ABSPATH . 'wp-admin/includes/upgrade.php';
add_filter('pre_http_request', fn() => new WP_Error('offline', 'Outgoing requests are disabled.'));
wp_install('Garden', 'admin', 'admin@example.com', true, '', wp_generate_password());

function insert_post($title, $html, $fields) {
    wp_insert_post($fields + ['post_title' => $title, 'post_content' => $html, 'post_status' => 'publish', 'post_author' => 1]);
}

$content = json_decode(file_get_contents('php://stdin'), true);
foreach ($content['topics'] as $topic) {
    $category_ids[$topic['slug']] = wp_insert_term($topic['title'], 'category')['term_id'];
}
foreach ($content['articles'] as $article) {
    $html = $article['image'] ? "<img src='/wp-content/uploads{$article['image']}' width='240' height='80' alt=''>" : '';
    $html .= "<p>{$article['text']}</p><ul>";
    foreach ($article['related'] as $link) {
        $html .= "<li><a href='/?p={$link['id']}'>{$link['title']}</a></li>";
    }
    insert_post($article['title'], "$html</ul>", [
        'import_id' => $article['id'],
        'post_category' => [$category_ids[$article['topic']]],
        'post_date' => gmdate('Y-m-d H:i:s', strtotime('2026-01-01') + $article['id'] * 86400),
    ]);
}
insert_post('About', '<p>A site about gardens.</p>', ['post_type' => 'page']);
insert_post('Topics', '<!-- wp:categories /-->', ['post_type' => 'page']);
